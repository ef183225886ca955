//! S3, by signed URLs and static credentials.

mod lifecycle;

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::body::{Body as Payload, Bytes, to_bytes};
use axum::http::{Request, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use md5::{Digest, Md5};
use rusty_s3::{Method, UrlStyle};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, Semaphore};

use self::lifecycle::Lifecycle;
use crate::body::Body;
use crate::{DeviceId, Error, S3};

/// All that the gateway writes is under this, and nothing else is given an expiry.
const PREFIX: &str = "bodies/";
const UPLOADS_AT_ONCE: usize = 4;
const SIGNATURE_SECONDS: u64 = 900;

pub(crate) struct Bucket {
    settings: S3,
    address: rusty_s3::Bucket,
    client: Client<HttpsConnector<HttpConnector>, Payload>,
    uploads: Semaphore,
    is_prepared: AtomicBool,
    preparing: Mutex<()>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub reference: String,
    /// By the bucket's own rules.
    pub expiry_days: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Listing {
    contents: Vec<Listed>,
    next_continuation_token: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listed {
    key: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Problem {
    code: String,
}

impl Bucket {
    pub(crate) fn new(settings: S3) -> Result<Self, Error> {
        let bad = |why: &dyn Display| Error::Settings(format!("`s3.endpoint` will not do: {why}"));
        let style = if settings.path_style { UrlStyle::Path } else { UrlStyle::VirtualHost };
        let endpoint = settings.endpoint.parse().map_err(|error| bad(&error))?;
        let address = rusty_s3::Bucket::new(
            endpoint,
            style,
            settings.bucket.clone(),
            settings.region.clone(),
        )
        .map_err(|error| bad(&error))?;
        #[allow(deprecated, reason = "it lacks only post-quantum key exchange")]
        let ring = rustls::crypto::ring::default_provider();
        let tls = match address.base_url().scheme() {
            "https" => HttpsConnectorBuilder::new().with_provider_and_native_roots(ring)?,
            // A host with no CAs can still speak plain HTTP.
            _ => {
                let config = rustls::ClientConfig::builder_with_provider(ring.into());
                let config = config.with_safe_default_protocol_versions().map_err(failed)?;
                let config = config.with_root_certificates(rustls::RootCertStore::empty());
                HttpsConnectorBuilder::new().with_tls_config(config.with_no_client_auth())
            }
        };
        let client =
            Client::builder(TokioExecutor::new()).build(tls.https_or_http().enable_http1().build());
        let (uploads, (is_prepared, preparing)) =
            (Semaphore::new(UPLOADS_AT_ONCE), Default::default());
        Ok(Self { settings, address, client, uploads, is_prepared, preparing })
    }

    pub(crate) fn new_reference(&self, device: &DeviceId) -> String {
        self.reference(&format!("{PREFIX}{device}/{:032x}", fastrand::u128(..)))
    }

    pub(crate) async fn put(
        &self,
        reference: &str,
        body: Body,
        expires: bool,
    ) -> Result<(), Error> {
        let _turn = self.uploads.acquire().await;
        self.prepare(expires).await?;
        let (key, length) = (self.key(reference)?, body.len().to_string());
        let headers = [("content-length", &*length)];
        let put = self.call(Method::Put, key, &[], &headers, body.into_stream()?).await;
        let put = put.and_then(found);
        // It may have come back without the bucket.
        put.map(drop).inspect_err(|_| self.is_prepared.store(false, Ordering::SeqCst))
    }

    /// None if there is no such object.
    pub(crate) async fn get(&self, reference: &str) -> Result<Option<Bytes>, Error> {
        self.call(Method::Get, self.key(reference)?, &[], &[], Payload::empty()).await
    }

    pub(crate) async fn objects(&self) -> Result<Vec<Object>, Error> {
        let (lifecycle, mut objects) = (self.lifecycle().await?, Vec::new());
        let mut token = String::new();
        loop {
            let query = [("continuation-token", &*token), ("list-type", "2"), ("prefix", PREFIX)];
            let page: Listing = self.read(&query[usize::from(token.is_empty())..]).await?;
            objects.extend(page.contents.iter().map(|it| Object {
                reference: self.reference(&it.key),
                expiry_days: lifecycle.expiry_days(&it.key),
            }));
            token = page.next_continuation_token;
            if token.is_empty() {
                return Ok(objects);
            }
        }
    }

    /// Sees to the bucket and its expiry, before any object is there.
    async fn prepare(&self, expires: bool) -> Result<(), Error> {
        let _alone = self.preparing.lock().await;
        if self.is_prepared.load(Ordering::SeqCst) {
            return Ok(());
        }
        if self.call(Method::Head, "", &[], &[], Payload::empty()).await?.is_none() {
            let place = match &*self.settings.region {
                "us-east-1" => String::new(),
                region => format!(
                    "<CreateBucketConfiguration><LocationConstraint>{region}\
                     </LocationConstraint></CreateBucketConfiguration>"
                ),
            };
            self.write(&[], place).await?;
        }
        let lifecycle = self.lifecycle().await?;
        if expires && lifecycle.expiry_days(PREFIX).is_none() {
            // S3 can only replace all the rules at once.
            if lifecycle.has_rules() {
                return Err(failed(format!("the bucket has rules, but none expires `{PREFIX}`")));
            }
            self.write(&[("lifecycle", "")], Lifecycle::expiring_bodies(self.settings.expiry_days))
                .await?;
        }
        self.is_prepared.store(true, Ordering::SeqCst);
        Ok(())
    }

    async fn lifecycle(&self) -> Result<Lifecycle, Error> {
        self.read(&[("lifecycle", "")]).await
    }

    /// What is not there is empty.
    async fn read<T: DeserializeOwned + Default>(
        &self,
        query: &[(&str, &str)],
    ) -> Result<T, Error> {
        let xml = self.call(Method::Get, "", query, &[], Payload::empty()).await?;
        xml.map_or(Ok(T::default()), |xml| quick_xml::de::from_reader(&*xml).map_err(failed))
    }

    async fn write(&self, query: &[(&str, &str)], xml: String) -> Result<(), Error> {
        let (length, digest) = (xml.len().to_string(), BASE64_STANDARD.encode(Md5::digest(&xml)));
        let headers = [("content-length", &*length), ("content-md5", &*digest)];
        self.call(Method::Put, "", query, &headers, xml.into()).await.and_then(found).map(drop)
    }

    /// None for 404. The query and the headers are sorted. No error shows the URL, which is signed.
    async fn call(
        &self,
        method: Method,
        key: &str,
        query: &[(&str, &str)],
        headers: &[(&str, &str)],
        payload: Payload,
    ) -> Result<Option<Bytes>, Error> {
        let S3 { access_key, secret_key, region, .. } = &self.settings;
        let url = rusty_s3::signing::sign(
            &jiff::Timestamp::now(),
            method,
            self.address.object_url(key),
            access_key,
            &secret_key.0,
            None,
            region,
            SIGNATURE_SECONDS,
            query.iter().copied(),
            headers.iter().copied(),
        );
        let request = Request::builder().method(method.to_str()).uri(url.as_str());
        let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
        let reply = self.client.request(request.body(payload).map_err(failed)?).await;
        let (head, body) = reply.map_err(|error| failed(causes(&error)))?.into_parts();
        let body = to_bytes(Payload::new(body), usize::MAX).await.map_err(failed)?;
        match head.status {
            status if status.is_success() => Ok(Some(body)),
            StatusCode::NOT_FOUND => Ok(None),
            status => {
                let problem: Problem = quick_xml::de::from_reader(&*body).unwrap_or_default();
                Err(failed(format!("{status} {:.64}", problem.code)))
            }
        }
    }

    fn reference(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.settings.bucket)
    }

    fn key<'a>(&self, reference: &'a str) -> Result<&'a str, Error> {
        let key = reference.strip_prefix(&self.reference(""));
        key.filter(|key| !key.is_empty()).ok_or_else(|| failed("a reference is to another bucket"))
    }
}

fn found(reply: Option<Bytes>) -> Result<Bytes, Error> {
    reply.ok_or_else(|| failed("there is no such bucket"))
}

fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |it| it.source());
    Vec::from_iter(chain.map(ToString::to_string)).join(": ")
}

fn failed(why: impl Display) -> Error {
    Error::Bucket(why.to_string())
}
