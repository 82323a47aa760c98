//! The ray.io resource types, their CRDs and their validation.
