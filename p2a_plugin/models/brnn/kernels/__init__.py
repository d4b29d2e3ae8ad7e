"""The loops over time and the matrix products that set the speed."""
