//! What a planner can ask of Ray, the API server and the history store, and the answers.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use crate::history::{HistoryCall, HistoryReply};
use crate::ray::{RayError, RayReply, RayRequest, Token};
use crate::{Cause, Kind, Object};

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub request: Request,
    /// See [`Pass::ask_ray`](crate::pass::Pass::ask_ray).
    pub newer_than: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Ray(RayRequest),
    Kubernetes(Lookup),
    History(HistoryCall),
}

/// A read of something that is not cached, in the resource's namespace.
#[derive(Clone, Debug, PartialEq)]
pub enum Lookup {
    /// Gives [`Found::Token`]: a value that is, or leads to, a head's token.
    Token(Key),
    /// Gives [`Found::Text`].
    Text(Key),
    /// Gives [`Found::Object`].
    Object { kind: Kind, name: String },
    /// Gives [`Found::Warning`]: the latest warning event about an object.
    Warning { uid: String },
    /// Gives [`Found::Text`] if a pod's latest events say that a node is being made for it.
    ScaleUp { uid: String },
    /// Gives [`Found::Text`] if the kubelet has begun to pull an image for a pod.
    Pulling { uid: String },
}

/// One key of a Secret or a ConfigMap.
#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    pub kind: Kind,
    pub object: String,
    pub key: String,
}

impl Key {
    /// Its value in the JSON of that object.
    pub fn text(&self, object: &Value) -> Option<String> {
        let text = object["data"][&self.key].as_str()?;
        let bytes = if self.kind == Kind::Secret { BASE64_STANDARD.decode(text).ok()? } else { text.into() };
        String::from_utf8(bytes).ok()
    }

    pub fn read(&self, object: &Value) -> Option<Token> {
        self.text(object).map(|text| Token::new(text.trim()))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Ray(Result<RayReply, RayError>),
    Kubernetes(Found),
    History(HistoryReply),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Found {
    /// With the `resourceVersion` of the object that held it.
    Token(Token, u64),
    Text(String),
    Object(Box<Object>),
    Warning(Cause),
    Nothing,
    Forbidden(String),
    /// The lookup failed for now. It is repeated even if it was asked once.
    Error(String),
}
