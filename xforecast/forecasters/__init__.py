"""Everything that forecasts: the protocol, its kinds, and running one on labelled data."""
