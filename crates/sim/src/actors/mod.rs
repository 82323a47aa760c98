//! Everything in a cluster but the operator and the API server. Each acts on its own, after delays of its own.

pub mod archive;
pub mod autoscaler;
pub mod backup;
pub mod dashboard;
pub mod drain;
pub mod endpoints;
pub mod garbage_collector;
pub mod gateway;
pub mod job_controller;
pub mod kubelet;
pub mod kuberay;
pub mod mesh;
pub mod policy;
pub mod ray;
pub mod serve;
pub mod submitter;
pub mod tools;
pub mod user;
pub mod work;
