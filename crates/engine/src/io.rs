//! What passes between the engine and its event loop.

use rayward_core::history::HistoryCall;
use rayward_core::ray::RayRequest;
use rayward_core::text::escape;
use rayward_core::{Kind, Object, json, text};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(pub(crate) u64);

#[derive(Debug)]
pub enum Output {
    /// List and then watch, with [`Kind::selector`]. List again whenever the watch cannot
    /// resume. The watch ends with [`Engine::handle_unavailable`](crate::Engine::handle_unavailable).
    Watch(WatchKey),
    Api(RequestId, ApiRequest),
    Ray(RequestId, RayRequest),
    History(RequestId, HistoryCall),
}

/// One list and watch.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WatchKey {
    pub kind: Kind,
    /// `None` for all namespaces.
    pub namespace: Option<String>,
}

#[derive(Debug)]
pub enum WatchEvent {
    Changed(Object),
    /// With its final state.
    Deleted(Object),
    Bookmark(u64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ApiRequest {
    pub method: Method,
    pub namespace: String,
    pub target: Target,
    pub body: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Get,
    Post,
    Put,
    MergePatch,
    JsonPatch,
    Delete,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// A POST goes to the collection, and names the object in its body as well.
    Object {
        kind: Kind,
        name: String,
    },
    Status {
        kind: Kind,
        name: String,
    },
    /// The collection of `events.k8s.io` events.
    Events,
    /// The leader Leases of all namespaces.
    Leases,
    /// The core `v1` warning events about the object with this UID.
    EventsAbout {
        uid: String,
        /// Or else the normal ones.
        warnings: bool,
    },
}

/// A status code and a body, or why no response came. Without a response, a write may or may not have happened.
pub type ApiResponse = Result<(u16, String), String>;

/// The words of a failed response.
pub(crate) fn error_message(response: &ApiResponse) -> String {
    match response {
        Err(reason) => reason.clone(),
        Ok((code, body)) => match json::text(&serde_json::from_str(body).unwrap_or_default(), "/message") {
            "" => format!("HTTP {code}: {}", text::head(body.trim(), 200)),
            message => text::head(message, 2048),
        },
    }
}

impl WatchKey {
    /// The collection's path, without a query.
    pub fn path(&self) -> String {
        collection(self.kind, self.namespace.as_deref())
    }

    /// The start of the URL of a list or a watch, ready for more parameters.
    pub fn url(&self) -> String {
        let selector = self.kind.selector().map(|selector| format!("labelSelector={}&", escape(selector)));
        format!("{}?{}", self.path(), selector.unwrap_or_default())
    }

    /// The `Accept` header of a list. Secrets have no fallback to plain JSON, so that their data never arrives.
    pub fn list_format(&self) -> &'static str {
        match self.kind {
            Kind::Secret => "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
            _ => "application/json",
        }
    }
}

impl ApiRequest {
    pub(crate) fn get(namespace: &str, target: Target) -> Self {
        Self { method: Method::Get, namespace: namespace.to_owned(), target, body: None }
    }

    pub fn path_and_query(&self) -> String {
        let namespace = escape(&self.namespace);
        let of = |kind: &Kind| collection(*kind, Some(&self.namespace));
        match &self.target {
            Target::Object { kind, .. } if self.method == Method::Post => of(kind),
            Target::Object { kind, name } => format!("{}/{}", of(kind), escape(name)),
            Target::Status { kind, name } => format!("{}/{}/status", of(kind), escape(name)),
            Target::Events => format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events"),
            Target::Leases => rayward_core::takeover::lease::LEASES_PATH.to_owned(),
            Target::EventsAbout { uid, warnings } => {
                let kind = if *warnings { "Warning" } else { "Normal" };
                let selector = escape(&format!("involvedObject.uid={uid},type={kind}")).to_string();
                format!("/api/v1/namespaces/{namespace}/events?resourceVersion=0&fieldSelector={selector}")
            }
        }
    }
}

impl Method {
    pub fn http(self) -> &'static str {
        match self {
            Method::Get => "GET",
            Method::Post => "POST",
            Method::Put => "PUT",
            Method::MergePatch | Method::JsonPatch => "PATCH",
            Method::Delete => "DELETE",
        }
    }

    pub fn content_type(self) -> &'static str {
        match self {
            Method::MergePatch => "application/merge-patch+json",
            Method::JsonPatch => "application/json-patch+json",
            _ => "application/json",
        }
    }
}

/// The path of a kind's collection, in a namespace or in all.
pub fn collection(kind: Kind, namespace: Option<&str>) -> String {
    let api = kind.api();
    let root = if api.version.contains('/') { "apis" } else { "api" };
    let scope = namespace.map(|namespace| format!("namespaces/{}/", escape(namespace))).unwrap_or_default();
    format!("/{root}/{}/{scope}{}", api.version, api.plural)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_name_stays_one_path_segment() {
        let target = Target::Object { kind: Kind::Secret, name: "../pods?x=1".into() };
        let request = ApiRequest { method: Method::Get, namespace: "ml".into(), target, body: None };
        assert_eq!(request.path_and_query(), "/api/v1/namespaces/ml/secrets/..%2Fpods%3Fx%3D1");
    }
}
