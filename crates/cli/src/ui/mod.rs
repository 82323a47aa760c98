//! `rayward ui`: the fleet, its runs and their history in a browser, with the user's own permissions.
//!
//! Each page is rendered whole from the summaries that `status` prints. The parts that change ask for themselves again.
//! The templates are in this crate's `templates`, and the styles and scripts in `assets`.

mod act;
mod app;
mod assets;
mod cache;
mod fleet;
mod history;
mod inside;
mod log;
mod page;
mod resource;
mod subject;
#[cfg(test)]
mod tests;
mod usage;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::routing::{get, post};
use clap::Args;

use self::app::App;
use crate::guard::{self, Guard};
use crate::{Scope, loopback};

#[derive(Args, Debug)]
pub struct Flags {
    #[command(flatten)]
    server: loopback::Flags,
    #[command(flatten)]
    scope: Scope,
}

pub async fn run(flags: Flags) -> Result<ExitCode> {
    let (app, (listener, port)) = (App::start(&flags.scope).await?, loopback::listen(flags.server.port).await?);
    let guard = Arc::new(Guard::new(loopback::PAGE_HOST, port)?);
    flags.server.announce(&guard.address(), &guard.invite()?)?;
    let routes = routes().with_state(app).layer(axum::middleware::from_fn_with_state(guard, guard::check));
    let routes = routes.layer(axum::middleware::map_response(page::secure));
    tokio::select! {
        outcome = axum::serve(listener, routes).into_future() => outcome?,
        outcome = tokio::signal::ctrl_c() => outcome?,
    }
    Ok(ExitCode::SUCCESS)
}

fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/", get(fleet::page))
        .route("/history", get(history::page))
        .route("/usage", get(usage::page))
        .route("/assets/{name}", get(assets::file))
        .route("/r/{namespace}/{kind}/{name}", get(resource::page))
        .route("/r/{namespace}/{kind}/{name}/inside", get(inside::part))
        .route("/r/{namespace}/{kind}/{name}/log", get(log::part))
        .route("/r/{namespace}/{kind}/{name}/log.txt", get(log::download))
        .route("/r/{namespace}/{kind}/{name}/dashboard", post(act::dashboard))
        .route("/r/{namespace}/{kind}/{name}/rerun", get(act::ask_rerun).post(act::rerun))
        .route("/r/{namespace}/{kind}/{name}/{change}", get(act::ask).post(act::change))
        .fallback(async || page::Problem::not_found("There is no such page."))
}
