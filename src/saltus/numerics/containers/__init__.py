"""Priority queues, weighted samplers, running sums and quantile sketches."""
