//! What the operator owes, and since when.

use std::collections::BTreeMap;

use super::Verdict;
use crate::api::{Stored, Uid};
use crate::clock::{Millis, SECOND};
use crate::world::World;

/// When each open debt arose.
pub type Book = BTreeMap<(Uid, &'static str, u64), Millis>;

/// Each audit states the debts that are open. One that it leaves out is paid.
pub struct Debts<'a> {
    world: &'a World,
    earlier: &'a Book,
    open: &'a mut Book,
}

impl<'a> Debts<'a> {
    pub fn new(world: &'a World, earlier: &'a Book, open: &'a mut Book) -> Self {
        Self { world, earlier, open }
    }

    /// `complaint` says what is wrong with `object`. Another `instance` of it is another debt.
    pub fn owe(&mut self, object: &Stored, complaint: &'static str, instance: u64, within: Millis) -> Verdict {
        let (key, now) = ((object.uid, complaint, instance), self.world.now);
        let since = self.earlier.get(&key).copied().unwrap_or(now);
        self.open.insert(key, since);
        if now <= since.max(self.world.operator.healthy_from()) + within {
            return Ok(());
        }
        Err(format!("{object} {complaint}, for over {} s", within / SECOND))
    }
}
