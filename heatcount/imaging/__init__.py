"""From bytes to an aligned 8-bit pair: decoding, thermal scaling, alignment and input checks."""
