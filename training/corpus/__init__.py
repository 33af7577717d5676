"""The public sets that train and measure `base`, laid out from plain clones of their repositories."""
