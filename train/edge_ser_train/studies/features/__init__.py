"""Leem et al., "Not All Features Are Equal": selecting the features that survive noise."""
