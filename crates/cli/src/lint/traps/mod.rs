//! What is accepted, and then does not do what it seems to say.

mod cluster;
mod images;
mod job;
mod options;
mod ray_config;

use rayward_core::{Config, Kind};

use super::Resource;
use super::findings::Notes;

pub fn check(resource: &Resource, config: &Config, notes: &mut Notes) {
    let options = options::check(resource, config, notes);
    if let Some(spec) = resource.job() {
        job::check(resource, &spec, &options, notes);
        ray_config::in_job(&spec, notes);
    }
    if let Some(spec) = resource.cluster() {
        cluster::check(resource, &spec, notes);
        images::check(resource, &spec, notes);
    }
    if resource.kind == Kind::RayService {
        ray_config::in_service(&resource.at("spec"), notes);
        for name in ["serviceUnhealthySecondThreshold", "deploymentUnhealthySecondThreshold"] {
            let field = resource.at("spec").at(name);
            if field.is_set() {
                notes.warn("ignored", &field.path, "has no effect", "remove it");
            }
        }
    }
}
