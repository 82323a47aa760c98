//! The process in a submitter container: Rayward's script, or a user's own command.

use std::rc::Rc;

use rayward_api::JobStatus;

use super::dashboard;
use super::kubelet::{self, Process, Role};
use super::ray::{self, Sender, Session};
use crate::api::Uid;
use crate::clock::{Millis, SECOND};
use crate::coverage::Rare;
use crate::json::Json;
use crate::trace::note;
use crate::world::World;

const GIVES_UP_AFTER: Millis = 60 * SECOND;
const WRONG_HEAD: i32 = 3;

/// A user's own submitter. Its name is the container's command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    FailsBeforeSubmitting,
    ExitsWithoutSubmitting,
    SubmitsAndExits,
    /// It fails if the job fails, or if it loses Ray for a moment.
    SubmitsAndFollows,
    SubmitsAndHangs,
}

impl Command {
    pub const ALL: [Self; 5] = [
        Self::FailsBeforeSubmitting,
        Self::ExitsWithoutSubmitting,
        Self::SubmitsAndExits,
        Self::SubmitsAndFollows,
        Self::SubmitsAndHangs,
    ];
}

struct Submitter {
    process: Process,
    job: Uid,
    id: String,
    /// `None` in a sidecar, which talks to its own pod.
    address: Option<String>,
    token: Option<String>,
    session: Option<String>,
    /// A sidecar that is never restarted stays in `ray job submit`, and fails if the driver does.
    is_blocking: bool,
}

pub fn start(world: &mut World, process: Process) {
    let pod = &world.pods[&process.pod];
    let container = pod.container(process.container);
    let env = |name| kubelet::env(&world.api, container, name);
    let command = Command::ALL.into_iter().find(|command| format!("{command:?}") == container["command"][0].text());
    let id = env("RAY_JOB_SUBMISSION_ID").unwrap_or_default();
    let Some(job) = pod.job.or_else(|| world.ray.ids.get(&id).copied()) else { return };
    let address = env("RAY_DASHBOARD_ADDRESS").filter(|_| pod.role != Role::Head);
    if address.is_none() && pod.object.is_restored() {
        world.reach(Rare::RestoredSidecarHoldsBack);
        return world.within(10..=1000, move |world| kubelet::exit(world, process, 0));
    }
    let is_blocking = address.is_none() && container.get("restartPolicy").is_none();
    let (token, session) = (kubelet::token(world, pod, process.container), env("RAYWARD_SESSION"));
    let submitter = Submitter { process, job, id, address, token, session, is_blocking };
    Rc::new(submitter).then(world, 1000, move |it, world| match command {
        Some(command) => it.run_command(world, command),
        None => it.attach(world, world.now),
    });
}

impl Submitter {
    /// Goes on after a pause of up to `longest`, unless it is killed.
    fn then(self: Rc<Self>, world: &mut World, longest: Millis, next: impl FnOnce(Rc<Self>, &mut World) + 'static) {
        world.within(longest / 4..=longest, move |world| {
            if kubelet::is_running(world, self.process) {
                next(self, world);
            }
        });
    }

    fn connect(&self, world: &World) -> Option<(Uid, Session)> {
        let head =
            self.address.as_ref().map_or(Some(self.process.pod), |address| dashboard::resolve(world, address))?;
        Some((head, dashboard::connect(world, head, self.token.as_deref()).ok()?))
    }

    fn exit(&self, world: &mut World, code: i32) {
        note!(world, "submitter", "{} exits with {code}", world.pods[&self.process.pod].name());
        kubelet::exit(world, self.process, code);
    }

    fn attach(self: Rc<Self>, world: &mut World, since: Millis) {
        let Some((_, session)) = self.connect(world) else {
            if self.address.is_some() && world.now >= since + GIVES_UP_AFTER {
                return self.exit(world, 1);
            }
            return self.then(world, SECOND, move |it, world| it.attach(world, since));
        };
        if world.ray.record(session, &self.id).is_some() {
            world.reach(Rare::SubmitterReattaches);
            return self.follow(world, None);
        }
        if self.session.as_ref().is_some_and(|its_own| *its_own != ray::session_name(session)) {
            world.reach(Rare::SubmitterRefusesHead);
            return self.exit(world, WRONG_HEAD);
        }
        // Ray's command line takes a moment to start, though less than a new head does.
        self.then(world, 500, |it, world| match it.connect(world) {
            Some((head, _)) => {
                ray::submit(world, head, it.job, &it.id, Sender::OurSubmitter);
                if it.is_blocking { it.follow_naively(world) } else { it.follow(world, None) }
            }
            None => it.attach(world, world.now),
        });
    }

    fn follow(self: Rc<Self>, world: &mut World, lost_since: Option<Millis>) {
        let record = self.connect(world).map(|(_, session)| world.ray.record(session, &self.id));
        let lost_since = match record {
            Some(Some(at)) if world.ray.drivers[at].record.is_terminal() => return self.exit(world, 0),
            Some(Some(_)) => None,
            Some(None) => return self.exit(world, WRONG_HEAD),
            None if lost_since.is_some_and(|since| world.now >= since + GIVES_UP_AFTER) => return self.exit(world, 1),
            None => lost_since.or(Some(world.now)),
        };
        self.then(world, 3 * SECOND, move |it, world| it.follow(world, lost_since));
    }

    fn run_command(self: Rc<Self>, world: &mut World, command: Command) {
        let head = match (command, self.connect(world)) {
            (Command::ExitsWithoutSubmitting, _) => return self.exit(world, 0),
            (Command::FailsBeforeSubmitting, _) | (_, None) => return self.exit(world, 1),
            (_, Some((head, _))) => head,
        };
        let is_new = ray::submit(world, head, self.job, &self.id, Sender::UsersCommand);
        match command {
            _ if !is_new => self.exit(world, 1),
            Command::SubmitsAndExits => self.exit(world, 0),
            Command::SubmitsAndFollows => self.follow_naively(world),
            _ => {}
        }
    }

    fn follow_naively(self: Rc<Self>, world: &mut World) {
        let record = self.connect(world).and_then(|(_, session)| world.ray.record(session, &self.id));
        match record.map(|at| world.ray.drivers[at].record) {
            None | Some(JobStatus::Failed) => self.exit(world, 1),
            Some(status) if status.is_terminal() => self.exit(world, 0),
            Some(_) => self.then(world, 3 * SECOND, Self::follow_naively),
        }
    }
}
