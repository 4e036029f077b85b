"""Image operations without trained weights: CRFs, graph cuts, proposals and resizing."""
