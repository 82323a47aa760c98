//! Runs Rayward's engine against real Kubernetes and real Ray.
