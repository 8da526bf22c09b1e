"""What every layer shares: records, features, samples, text, Arrow columns, threads and kernels."""
