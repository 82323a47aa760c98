//! What the operator owes, and since when.

use std::collections::BTreeMap;

use rayward_core::Kind;

use super::Verdict;
use crate::actors::policy::Access;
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

    /// `complaint` says what is wrong with `object`. Another `instance` of it is another debt. To pay it takes a
    /// write of the object's status.
    pub fn owe(&mut self, object: &Stored, complaint: &'static str, instance: u64, within: Millis) -> Verdict {
        self.owe_write(&[(Access::UpdateStatus, object.kind)], object, complaint, instance, within)
    }

    /// The time does not count while a policy refuses one of the writes that paying it `needs`.
    pub fn owe_write(
        &mut self,
        needs: &[(Access, Kind)],
        object: &Stored,
        complaint: &'static str,
        instance: u64,
        within: Millis,
    ) -> Verdict {
        let (key, now) = ((object.uid, complaint, instance), self.world.now);
        let since = self.earlier.get(&key).copied().unwrap_or(now);
        self.open.insert(key, since);
        let can_pay_from = self.world.operator.healthy_from().max(self.world.admission.refuses_until(needs));
        if now <= since.max(can_pay_from) + within {
            return Ok(());
        }
        Err(format!("{object} {complaint}, for over {} s", within / SECOND))
    }
}
