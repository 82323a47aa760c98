//! The styles and scripts, which are part of the binary.

use axum::extract::Path;
use axum::response::IntoResponse;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};

use super::page::Problem;

const SCRIPT: &str = "text/javascript; charset=utf-8";

pub async fn file(Path(name): Path<String>) -> Result<impl IntoResponse, Problem> {
    let (kind, text) = match name.as_str() {
        "page.css" => ("text/css; charset=utf-8", include_str!("../../assets/page.css")),
        "icon.svg" => ("image/svg+xml", include_str!("../../assets/icon.svg")),
        "page.js" => (SCRIPT, include_str!("../../assets/page.js")),
        "usage.js" => (SCRIPT, include_str!("../../assets/usage.js")),
        "htmx.js" => (SCRIPT, include_str!("../../assets/vendor/htmx.min.js")),
        "idiomorph.js" => (SCRIPT, include_str!("../../assets/vendor/idiomorph-ext.min.js")),
        "chart.js" => (SCRIPT, include_str!("../../assets/vendor/chart.umd.min.js")),
        _ => return Err(Problem::not_found("There is no such file.")),
    };
    Ok(([(CONTENT_TYPE, kind), (CACHE_CONTROL, "private, max-age=300")], text))
}
