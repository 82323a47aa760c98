//! HTTP transport to Ray's dashboard.
