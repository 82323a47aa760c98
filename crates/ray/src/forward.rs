//! Passes somebody else's request on to a dashboard.

use bytes::Bytes;
use http::{Request, Response};
use rayward_core::ray::{Endpoint, RayError};

use crate::exchange::Head;
use crate::{Body, Client};

impl Client {
    /// It gets the endpoint's token, and has no deadline.
    pub async fn forward(&self, endpoint: &Endpoint, mut request: Request<Bytes>) -> Result<Response<Body>, RayError> {
        let head = Head { client: self, endpoint };
        request.headers_mut().extend(head.request(http::Method::GET, "/", "")?.into_parts().0.headers);
        head.send(request).await
    }
}
