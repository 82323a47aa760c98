//! A runtime environment that is slow to install. That is no stall, but a job that waits for one should say so.
//!
//! Work that waits for its environment has its resources already, and is no demand. So there is a look whenever what
//! is reserved has changed.

use super::head::{Head, POLL, Unanswered, facts, hash_of, pause};
use super::{Scope, Subject};
use crate::model::stall::Installs;
use crate::ray::{RayCall, RayReply};
use crate::ray_state::Whose;
use crate::{Pass, time};

/// Returns the environment's fields, such as `pip`.
pub fn watch(pass: &mut Pass, subject: &Subject, head: Option<&Head>, installs: &mut Installs) -> Option<String> {
    let (Scope::Job { whose, is_shared, .. }, Some(head)) = (&subject.scope, head) else { return None };
    let reserved = hash_of(head.load.map(|load| load.reserved.to_string()));
    let may_install = installs.is_suspected || reserved != installs.reserved || matches!(whose, Whose::Supervisor(_));
    if may_install && pass.reached(installs.next_look) {
        let mut rows = 0;
        let found = look(pass, head, (whose, *is_shared), installs, &mut rows);
        if found != Err(Unanswered::Pending) {
            let fields = found.ok().flatten();
            *installs = Installs {
                looks: installs.looks.wrapping_add(1),
                next_look: time::after(pass.now(), pause(POLL, rows)),
                reserved,
                is_suspected: fields.is_some(),
                slow: fields.filter(|_| installs.is_suspected),
            };
            if installs.is_suspected || matches!(whose, Whose::Supervisor(_)) {
                pass.reached(installs.next_look);
            }
        }
    }
    installs.slow.clone()
}

fn look(
    pass: &mut Pass,
    head: &Head,
    (whose, is_shared): (&Whose, bool),
    installs: &Installs,
    rows: &mut u32,
) -> Result<Option<String>, Unanswered> {
    let reply = head.ask(pass, ("installing", RayCall::Installing), installs.looks, None)?;
    let RayReply::Installing(listed) = reply else { return Ok(None) };
    let fields = facts(listed, rows)?;
    // Ray does not tell whose environment it is. It can only be this job's if something of the job waits.
    if !fields.is_empty() && is_shared && installs.is_suspected && matches!(whose, Whose::Driver(_)) {
        let reply = head.ask(pass, ("installing for", RayCall::WaitingTasks(whose.clone())), installs.looks, None)?;
        let RayReply::WaitingTasks(listed) = reply else { return Ok(None) };
        if facts(listed, rows)?.tasks.is_empty() {
            return Ok(None);
        }
    }
    Ok((!fields.is_empty()).then(|| fields.join(", ")))
}
