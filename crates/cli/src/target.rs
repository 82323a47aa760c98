//! Which resource a command is about: `NAME`, `KIND/NAME` or `KIND NAME`.

use anyhow::{Result, anyhow, bail};
use rayward_core::{Kind, json};
use rayward_engine::collection;

use crate::snapshot::Item;
use crate::words::reference;
use crate::{ApiError, Client};

/// Jobs first, as they are what is most often meant.
pub const KINDS: [Kind; 4] = [Kind::RayJob, Kind::RayService, Kind::RayCluster, Kind::RayCronJob];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Target {
    pub kind: Option<Kind>,
    pub name: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotFound(String);

impl Target {
    pub fn parse(words: &[String]) -> Result<Self> {
        let (kind, name) = match words {
            [] => return Ok(Self::default()),
            [word] => match (word.split_once('/'), kind_of(word)) {
                (Some(parts), _) => parts,
                // Somebody's job may well be called "job".
                (None, Some(kind)) if word.ends_with('s') || word.to_lowercase().starts_with("ray") => {
                    return Ok(Self { kind: Some(kind), name: None });
                }
                (None, _) => return Self::named(None, word),
            },
            [kind, name] => (kind.as_str(), name.as_str()),
            _ => bail!("give one resource, as NAME or KIND/NAME"),
        };
        let unknown = || anyhow!("{kind:?} is not a kind: use rayjob, raycluster, rayservice or raycronjob");
        Self::named(Some(kind_of(kind).ok_or_else(unknown)?), name)
    }

    fn named(kind: Option<Kind>, name: &str) -> Result<Self> {
        if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
            bail!("{name:?} cannot be the name of a resource");
        }
        Ok(Self { kind, name: Some(name.to_owned()) })
    }

    pub fn kinds(&self) -> Vec<Kind> {
        self.kind.map_or(KINDS.to_vec(), |kind| vec![kind])
    }

    /// The one resource that is meant.
    pub async fn find(&self, client: &Client) -> Result<Item> {
        let Some(name) = &self.name else { bail!("give the resource's name, as NAME or KIND/NAME") };
        let (mut found, mut refusals) = (Vec::new(), Vec::new());
        for kind in self.kinds() {
            match client.get(&Client::path(kind, &client.namespace, name)).await {
                Ok(object) => found.extend(object.and_then(|object| Item::new(kind, object))),
                // One may be allowed to see jobs and nothing else.
                Err(error @ ApiError { code: Some(403), .. }) => refusals.push(error),
                Err(error) => return Err(error.into()),
            }
        }
        match found.len() {
            1 => Ok(found.remove(0)),
            0 if refusals.len() == self.kinds().len() => Err(refusals.remove(0).into()),
            0 => {
                let kind = self.kind.map_or("Ray resource", Kind::name);
                let hint = if refusals.is_empty() { "" } else { " that you may read" }.to_owned()
                    + &suggest(client, name).await;
                Err(NotFound(format!("there is no {kind} {name:?} in namespace {}{hint}", client.namespace)).into())
            }
            _ => {
                let choices: Vec<String> = found.iter().map(Item::reference).collect();
                bail!("{name:?} is ambiguous: say {}", choices.join(" or "))
            }
        }
    }
}

pub fn kind_of(word: &str) -> Option<Kind> {
    let word = word.to_lowercase();
    let word = word.strip_suffix(".ray.io").map_or(&*word, |it| it.trim_end_matches(".v1"));
    let word = word.strip_prefix("ray").unwrap_or(word);
    let word = word.strip_suffix('s').unwrap_or(word);
    KINDS.into_iter().find(|kind| kind.name()["Ray".len()..].eq_ignore_ascii_case(word))
}

/// A near name in this namespace, or else this name in another.
async fn suggest(client: &Client, name: &str) -> String {
    let mut near = Vec::new();
    for kind in KINDS {
        for object in client.list(&collection(kind, Some(&client.namespace)), &[]).await.unwrap_or_default() {
            let other = json::text(&object, "/metadata/name");
            let distance = if other.starts_with(name) { 2 } else { strsim::osa_distance(name, other) };
            near.extend((distance <= 2).then(|| (distance, reference(kind, other))));
        }
    }
    if let Some((_, nearest)) = near.iter().min_by_key(|(distance, _)| *distance) {
        return format!("; did you mean {nearest}?");
    }
    let selector = format!("metadata.name={name}");
    for kind in KINDS {
        let elsewhere = client.list(&collection(kind, None), &[("fieldSelector", &selector)]).await;
        if let Some(object) = elsewhere.unwrap_or_default().first() {
            let namespace = json::text(object, "/metadata/namespace");
            return format!("; did you mean {} -n {namespace}?", reference(kind, name));
        }
    }
    String::new()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Target> {
        Target::parse(&line.split(' ').map(str::to_owned).collect::<Vec<_>>())
    }

    #[test]
    fn resources_are_named_as_for_kubectl() {
        for (line, kind, name) in [
            ("train", None, Some("train")),
            ("job", None, Some("job")),
            ("rayjob/train", Some(Kind::RayJob), Some("train")),
            ("RayCluster demo", Some(Kind::RayCluster), Some("demo")),
            ("rayservices.v1.ray.io/api", Some(Kind::RayService), Some("api")),
            ("cronjob/nightly", Some(Kind::RayCronJob), Some("nightly")),
            ("rayjobs", Some(Kind::RayJob), None),
            ("clusters", Some(Kind::RayCluster), None),
        ] {
            assert_eq!(parse(line).unwrap(), Target { kind, name: name.map(Into::into) }, "{line}");
        }
        for line in ["pod/a", "rayjob/", "rayjob/..", "rayjob/a/status", "a b c"] {
            assert!(parse(line).is_err(), "{line}");
        }
    }
}
