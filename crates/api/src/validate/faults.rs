//! Where rules put what they find.

use std::cell::RefCell;
use std::fmt;

use crate::FieldError;
use crate::Violation::{self, Forbidden, NeedsGate, Negative};

/// No further fault is wanted, so no further rule needs to run.
pub(super) struct Enough;

pub(super) type Checked = Result<(), Enough>;

struct Faults {
    found: RefCell<Vec<FieldError>>,
    limit: usize,
}

/// Runs rules from the root of a resource until they have found `limit` faults.
pub(super) fn collect(limit: usize, rules: impl FnOnce(&Place) -> Checked) -> Vec<FieldError> {
    let faults = Faults { found: RefCell::default(), limit };
    let _ = rules(&Place { path: String::new(), faults: &faults });
    faults.found.into_inner()
}

/// A field of the resource that is being checked. It displays as its path.
pub(super) struct Place<'a> {
    path: String,
    faults: &'a Faults,
}

impl<'a> Place<'a> {
    pub fn at(&self, field: impl fmt::Display) -> Place<'a> {
        let dot = if self.path.is_empty() { "" } else { "." };
        Place { path: format!("{}{dot}{field}", self.path), faults: self.faults }
    }

    pub fn fault(&self, field: impl fmt::Display, kind: Violation, message: impl Into<String>) -> Checked {
        let mut found = self.faults.found.borrow_mut();
        found.push(FieldError { path: self.at(field).path, message: message.into(), kind });
        if found.len() < self.faults.limit { Ok(()) } else { Err(Enough) }
    }

    pub fn needs_gate(&self, field: &str, gate: &'static str, is_on: bool) -> Checked {
        if is_on { Ok(()) } else { self.fault(field, NeedsGate(gate), format!("needs the feature gate {gate}")) }
    }

    /// `why` continues "must not be set".
    pub fn forbid(&self, field: impl fmt::Display, is_set: bool, why: impl fmt::Display) -> Checked {
        if is_set { self.fault(field, Forbidden, format!("must not be set {why}")) } else { Ok(()) }
    }

    pub fn not_negative(&self, field: &str, number: impl Into<Option<i32>>) -> Checked {
        let is_negative = number.into().is_some_and(i32::is_negative);
        if is_negative { self.fault(field, Negative, "must not be negative") } else { Ok(()) }
    }

    /// Notes the error, if there is one. Its path starts here.
    pub fn note<T>(&self, outcome: Result<T, FieldError>) -> Checked {
        outcome.err().map_or(Ok(()), |error| self.fault(error.path, error.kind, error.message))
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.path)
    }
}

/// Notes a fault in `field` under the [`Place`] `parent` if the condition holds. No text is built unless it does.
/// A [`Violation`] may come before the message; the default is `Other`.
macro_rules! reject {
    ($condition:expr, $parent:expr, $field:expr, $format:literal $($values:tt)*) => {
        reject!($condition, $parent, $field, Other, $format $($values)*)
    };
    ($condition:expr, $parent:expr, $field:expr, $kind:ident $(($detail:expr))?, $($message:tt)+) => {
        if $condition {
            $parent.fault($field, $crate::Violation::$kind $(($detail))?, format!($($message)+))?;
        }
    };
}
pub(super) use reject;
