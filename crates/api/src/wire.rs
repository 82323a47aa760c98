//! How fields are written in JSON and in schemas, where several types agree.

use jiff::Timestamp;
pub(crate) use macro_rules_attribute::apply;
use schemars::Schema;
use serde_json::json;

macro_rules_attribute::attribute_alias! {
    #[apply(object!)] =
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")];
    #[apply(sparse!)] =
        #[serde_with::apply(
            _ => #[serde(default, skip_serializing_if = "crate::wire::is_default")],
            Option<Timestamp> => #[serde(serialize_with = "time::optional")] #[schemars(with = "Option<time::Schema>")],
        )]
        #[apply($crate::wire::object!)];
    #[apply(choice!)] =
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize, schemars::JsonSchema)];
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A constant as a function, which is how serde takes defaults.
pub(crate) fn int<const N: i32>() -> i32 {
    N
}

pub(crate) fn managed_by_rules(schema: &mut Schema) {
    let rules = json!([
        {"rule": "self == oldSelf", "message": "the managedBy field is immutable"},
        {
            "rule": "self in ['ray.io/kuberay-operator', 'kueue.x-k8s.io/multikueue']",
            "message": "the managedBy field value must be either 'ray.io/kuberay-operator' or 'kueue.x-k8s.io/multikueue'",
        },
    ]);
    schema.insert("x-kubernetes-validations".into(), rules);
}

/// A time as a status stores it. Only such times compare equal after they are written and read back.
pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// Serialisers that write times as Kubernetes does, in whole seconds.
pub(crate) mod time {
    use std::collections::BTreeMap;

    use jiff::Timestamp;
    use serde::{Serialize, Serializer};

    use super::whole_seconds;

    pub(crate) fn seconds<S: Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
        whole_seconds(*time).serialize(serializer)
    }

    pub(crate) fn optional<S: Serializer>(time: &Option<Timestamp>, serializer: S) -> Result<S::Ok, S::Error> {
        time.map(whole_seconds).serialize(serializer)
    }

    pub(crate) fn map<S: Serializer>(times: &BTreeMap<String, Timestamp>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(times.iter().map(|(key, time)| (key, whole_seconds(*time))))
    }

    #[derive(schemars::JsonSchema)]
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub(crate) struct Schema;
}

/// Defines an enum for a status string. Its first variant stands for the empty string and for every unknown one, so
/// that what another controller wrote cannot make a status unreadable.
macro_rules! status_enum {
    ($(#[$doc:meta])* $name:ident { $empty:ident, $($variant:ident = $text:literal),+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, schemars::JsonSchema)]
        #[schemars(with = "String")]
        pub enum $name {
            #[default]
            #[serde(rename = "")]
            $empty,
            $(#[serde(rename = $text)] $variant),+
        }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self {
                    Self::$empty => "",
                    $(Self::$variant => $text),+
                }
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                match text {
                    $($text => Self::$variant,)+
                    _ => Self::$empty,
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Ok(serde_json::Value::deserialize(deserializer)?.as_str().map(Self::from).unwrap_or_default())
            }
        }
    };
}
pub(crate) use status_enum;
