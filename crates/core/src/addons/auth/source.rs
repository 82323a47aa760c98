//! Finds the token that a head runs with, as the kubelet and Ray do.

use serde_json::Value;

use super::variables::{self, TOKEN, TOKEN_PATH};
use crate::build::pod;
use crate::pass::Key;
use crate::ray::Token;
use crate::{Kind, json};

/// The token of a head pod or template. `read` gives the value of a key, or fails if that is not known yet.
pub fn find_token<E>(head: &Value, mut read: impl FnMut(Key) -> Result<Option<Token>, E>) -> Result<Option<Token>, E> {
    let mut value_of = |name| {
        for variable in variables::definitions(pod::main_container(head), name).iter().rev() {
            let value = match key_in(&variable["valueFrom"]) {
                Some(key) => read(key)?,
                None => Some(Token::new(json::text(variable, "/value").trim())),
            };
            if let Some(value) = value {
                return Ok(Some(value).filter(|value| !value.expose().is_empty()));
            }
        }
        Ok(None)
    };
    if let Some(token) = value_of(TOKEN)? {
        return Ok(Some(token));
    }
    let path = value_of(TOKEN_PATH)?;
    key_at(head, path.as_ref().map(Token::expose)).map_or(Ok(None), read)
}

fn key_in(source: &Value) -> Option<Key> {
    [("secretKeyRef", Kind::Secret), ("configMapKeyRef", Kind::ConfigMap)].into_iter().find_map(|(field, kind)| {
        Some(Key { kind, object: source[field]["name"].as_str()?.into(), key: source[field]["key"].as_str()?.into() })
    })
}

/// The key of a Secret that is mounted at a path, or else at Ray's default one.
fn key_at(head: &Value, path: Option<&str>) -> Option<Key> {
    let mounts = json::items(pod::main_container(head), "/volumeMounts");
    let default = || {
        let (home, _) = mounts.iter().find_map(|mount| json::text(mount, "/mountPath").split_once("/.ray"))?;
        Some(format!("{home}/.ray/auth_token"))
    };
    let path = path.map(str::to_owned).or_else(default)?;
    let inside = mounts.iter().filter_map(|mount| Some((mount, variables::below(mount, &path)?)));
    let (mount, rest) = inside.min_by_key(|(_, rest)| rest.len())?;
    let file = format!("{}/{rest}", json::text(mount, "/subPath"));
    let file = file.trim_matches('/');

    let volume = variables::volumes(head).iter().find(|volume| volume["name"] == mount["name"])?;
    let mut secrets = [volume].into_iter().chain(json::items(volume, "/projected/sources")).map(|it| &it["secret"]);
    secrets.find_map(|secret| {
        let key = match json::items(secret, "/items") {
            [] => file,
            items => items.iter().find(|item| item["path"] == file)?["key"].as_str()?,
        };
        let name = secret["secretName"].as_str().or(secret["name"].as_str())?;
        Some(Key { kind: Kind::Secret, object: name.into(), key: key.into() })
    })
}
