"""The public sets that train and measure the shipped models, laid out from plain clones of their repositories."""
