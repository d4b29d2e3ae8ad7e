"""The bidirectional recurrent network and its compiled kernels."""
