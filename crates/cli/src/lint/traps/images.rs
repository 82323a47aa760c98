//! Images that do not fit `rayVersion`, or each other.

use rayward_api::RayVersion;

use crate::lint::Resource;
use crate::lint::field::Field;
use crate::lint::findings::Notes;

pub fn check(resource: &Resource, cluster: &Field, notes: &mut Notes) {
    let mut in_head = None;
    for (index, group) in resource.groups().iter().enumerate() {
        let containers = group.at("template.spec.containers");
        let image = containers.item(0).at("image");
        match (tag(image.text()).and_then(RayVersion::parse), in_head) {
            (version, _) if index == 0 => in_head = version,
            (Some(version), Some(head)) if version != head => {
                let message = format!("has Ray {version}, and cannot join a head that has {head}");
                notes.warn("ray-version", &image.path, message, "use one version of Ray in all groups");
            }
            _ => {}
        }
        let is_ray = |container: &Field| tag(container.at("image").text()).is_some();
        let is_idle = |container: &Field| !container.at("command").is_set() && !container.at("args").is_set();
        let ray = containers.items().into_iter().find(|it| is_ray(it) && is_idle(it));
        if let Some(ray) = ray.filter(|_| !is_ray(&containers.item(0))) {
            let message = "has Ray's image, but Ray is started in the first container";
            notes.warn("ray-not-first", &ray.path, message, "move this container to the top of the list");
        }
    }
    let declared = cluster.at("rayVersion");
    let Some((said, actual)) = RayVersion::parse(declared.text()).zip(in_head) else { return };
    let names_patch = declared.text().matches('.').count() > 1;
    if said != (RayVersion { patch: if names_patch { actual.patch } else { 0 }, ..actual }) {
        let message =
            format!("is {said}, but the head's image has Ray {actual}; probes and features follow this field");
        notes.warn("ray-version", &declared.path, message, format!("set it to \"{actual}\""));
    }
}

/// The tag of one of Ray's own images, on any registry. That of another image says nothing about Ray.
fn tag(image: &str) -> Option<&str> {
    let (repository, tag) = image.split('@').next()?.rsplit_once(':')?;
    let mut names = repository.rsplit('/');
    let is_rays = matches!((names.next()?, names.next()?), ("ray" | "ray-ml" | "ray-llm", "rayproject" | "anyscale"));
    is_rays.then_some(tag)
}
