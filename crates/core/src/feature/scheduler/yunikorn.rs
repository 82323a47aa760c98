//! YuniKorn, which reads a gang from annotations that each of its pods carries.

use serde_json::{Value, json};

use super::{SUBMITTER_GROUP, Scheduler, annotate, gang, pass_label, set_scheduler, wants_gang};
use crate::pod::{Resources, container};
use crate::{Blueprint, keys};

const TASK_GROUPS: &str = "yunikorn.apache.org/task-groups";

pub(super) struct YuniKorn;

impl Scheduler for YuniKorn {
    fn decorate_pod(&self, cluster: Blueprint, group: &str, pod: &mut Value) {
        set_scheduler(pod, "yunikorn");
        pass_label(cluster, "yunikorn.apache.org/app-id", pod, "applicationId");
        pass_label(cluster, "yunikorn.apache.org/queue", pod, "queue");
        if wants_gang(cluster) {
            annotate(pod, "yunikorn.apache.org/task-group-name", group);
            annotate(pod, TASK_GROUPS, &task_groups(cluster, None));
        }
    }

    fn decorate_submitter(&self, job: Blueprint, template: &mut Value) {
        self.decorate_pod(job, SUBMITTER_GROUP, template);
        if wants_gang(job) {
            let groups = task_groups(job, Some(template));
            annotate(template, TASK_GROUPS, &groups);
        }
    }

    fn decorate_job_cluster(&self, job: Blueprint, submitter: &Value, cluster: &mut Value) {
        if wants_gang(job) {
            annotate(cluster, TASK_GROUPS, &task_groups(job, Some(submitter)));
        }
    }
}

/// The resource's own list if it has one. That is how a job's cluster learns of the submitter.
fn task_groups(blueprint: Blueprint, submitter: Option<&Value>) -> String {
    if let Some(own) = blueprint.meta.annotation(TASK_GROUPS).filter(|own| !own.is_empty()) {
        return own.to_owned();
    }
    let mut groups = vec![task_group(keys::HEAD_GROUP, 1, &blueprint.spec.head_group_spec.template)];
    for group in &blueprint.spec.worker_group_specs {
        groups.push(task_group(&group.group_name, gang::pods(group, group.min_replicas), &group.template));
    }
    groups.extend(submitter.map(|template| task_group(SUBMITTER_GROUP, 1, template)));
    Value::Array(groups).to_string()
}

fn task_group(name: &str, members: i32, template: &Value) -> Value {
    let mut group = json!({"name": name, "minMember": members, "minResource": Resources::of(template)});
    container::copy_fields(&template["spec"], &mut group, &["nodeSelector", "tolerations", "affinity"]);
    group
}
