//! Rayward's index, work queue and executor, without I/O.
