//! Task kinds, mining, the pipeline, the run folder, statistics and reports.
