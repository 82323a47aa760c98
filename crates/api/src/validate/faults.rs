//! Where rules put what they find.

use std::cell::RefCell;
use std::fmt;

use crate::FieldError;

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

    pub fn fault(&self, field: impl fmt::Display, message: impl Into<String>) -> Checked {
        let mut found = self.faults.found.borrow_mut();
        found.push(FieldError { path: self.at(field).path, message: message.into() });
        if found.len() < self.faults.limit { Ok(()) } else { Err(Enough) }
    }

    /// Notes the error, if there is one. Its path starts here.
    pub fn note<T>(&self, outcome: Result<T, FieldError>) -> Checked {
        outcome.err().map_or(Ok(()), |error| self.fault(error.path, error.message))
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.path)
    }
}

/// Notes a fault in `field` under the [`Place`] `parent` if the condition holds. No text is built unless it does.
macro_rules! reject {
    ($condition:expr, $parent:expr, $field:expr, $($message:tt)+) => {
        if $condition {
            $parent.fault($field, format!($($message)+))?;
        }
    };
}
pub(super) use reject;
