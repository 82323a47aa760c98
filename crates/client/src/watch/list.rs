//! A consistent list, read page by page so that at most two pages of whole objects are ever in memory.

use crate::{Api, Page, escape};
use rayward_core::{Kind, Object, json};
use rayward_engine::WatchKey;
use serde_json::value::RawValue;

use super::request::{Fault, skip};

const PAGE_SIZE: usize = 250;
const DECODED_AT_ONCE: usize = 16;

/// Ray's objects, and the version at which they were listed.
pub(super) async fn list(api: &Api, key: &WatchKey) -> Result<(Vec<Object>, u64), Fault> {
    let accept = key.list_format();
    let first = format!("{}limit={PAGE_SIZE}", key.url());
    let (mut objects, mut response) = (Vec::new(), api.get(&first, accept).await);
    loop {
        let Ok((200, body)) = &response else { return Err(Fault::of(&response, "list", key)) };
        let Page { metadata, items } =
            serde_json::from_str(body).map_err(|_| Fault::Passing("the reply is not a list".into()))?;
        let decoding = decode(key.kind, items.unwrap_or_default(), &mut objects);
        let rest = json::text(&metadata, "/continue");
        if rest.is_empty() {
            decoding.await;
            let version = json::text(&metadata, "/resourceVersion").parse();
            return Ok((objects, version.map_err(|_| Fault::Passing("the list's version is not a number".into()))?));
        }
        let next = format!("{first}&continue={}", escape(rest));
        (response, ()) = tokio::join!(api.get(&next, accept), decoding);
    }
}

/// Pauses now and then, so that the next page is asked for, and the API server prepares it meanwhile.
async fn decode(kind: Kind, items: Vec<&RawValue>, objects: &mut Vec<Object>) {
    for batch in items.chunks(DECODED_AT_ONCE) {
        tokio::task::yield_now().await;
        for json in batch.iter().map(|item| item.get()) {
            match Object::decode(kind, json) {
                Ok(object) => objects.extend(object.is_rays().then_some(object)),
                Err(error) => drop(skip(kind, json, &error)),
            }
        }
    }
}
