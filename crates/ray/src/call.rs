//! Routes each kind of call to the code that makes it.

use rayward_core::ray::{RayCall, RayError, RayReply, RayRequest};

use crate::Client;
use crate::exchange::Head;
use crate::listing::timed;

impl Client {
    pub async fn call(&self, request: &RayRequest) -> Result<RayReply, RayError> {
        let head = Head { client: self, endpoint: &request.endpoint };
        match &request.call {
            RayCall::Job { id } => head.job(id).await,
            RayCall::Session => head.healthy_session().await.map(RayReply::Session),
            RayCall::Submit { session, body } => head.submit(session, body).await,
            RayCall::Stop { id, session } => head.stop(id, session.as_deref()).await,
            RayCall::LogTail { id, bytes } => head.log_tail(id, *bytes).await.map(RayReply::Text),
            RayCall::IdleNodes => head.idle_nodes().await.map(RayReply::IdleNodes),
            RayCall::Workers => head.workers().await.map(RayReply::Workers),
            RayCall::PodOf { node } => head.pod_of(node).await.map(RayReply::Text),
            RayCall::Activity => head.activity().await.map(RayReply::Activity),
            RayCall::Load => head.load().await.map(RayReply::Load),
            RayCall::Usage => head.usage().await.map(RayReply::Usage),
            RayCall::Placement(whose) => timed(head.placement(whose)).await.map(RayReply::Placement),
            RayCall::WaitingTasks(whose) => head.waiting_tasks(whose).await.map(RayReply::WaitingTasks),
            RayCall::Progress { driver } => timed(head.progress(driver)).await.map(RayReply::Progress),
            RayCall::Restarted { driver } => head.restarted(driver).await.map(RayReply::Restarted),
            RayCall::WorkerExit { pid } => head.worker_exit(*pid).await.map(RayReply::Text),
            RayCall::Installing => head.installing().await.map(RayReply::Installing),
            RayCall::ServeStatus => head.serve_status().await.map(RayReply::Serve),
            RayCall::ServeDeploy { body } => head.serve_deploy(body).await.map(|()| RayReply::Done),
            RayCall::ServeProxyHealth => head.serve_proxy_health().await.map(|()| RayReply::Done),
        }
    }
}
