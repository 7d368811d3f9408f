"""Point sets, nearest neighbors, graphs, geodesics, classical MDS and matrix logarithms."""
