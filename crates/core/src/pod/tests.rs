//! Tests of the pod builders.
