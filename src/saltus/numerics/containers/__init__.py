"""Priority queues, weighted samplers, running sums and quantile sketches."""

NO_ITEM = -1  # what a sampler picks in a trial that it rejects
