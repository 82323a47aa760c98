//! Requests to the API server, under client-go's names.

use http::StatusCode;
use rayward_client::calls::calls;

use super::Text;

pub(super) fn write(text: &mut Text, host: &str) {
    let calls = calls();
    let mut family = text.counter("rest_client_requests_total", "Requests to the API server.");
    for (method, (_, statuses)) in &calls.by_method {
        for (status, count) in statuses {
            let code = status.as_ref().map_or("<error>", StatusCode::as_str);
            family.sample(&[("code", code), ("host", host), ("method", method)], count);
        }
    }
    let mut family = text.histogram("rest_client_request_duration_seconds", "Until the API server began its answer.");
    for (method, (durations, _)) in &calls.by_method {
        family.distribution(&[("host", host), ("verb", method)], durations);
    }
}
