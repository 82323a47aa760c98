//! Which servers are trusted. Each verdict is the one that Go's crypto/x509 gives.

use rcgen::{
    BasicConstraints, CertificateParams, CustomExtension, ExtendedKeyUsagePurpose as Usage, GeneralSubtree, IsCa,
    KeyUsagePurpose, NameConstraints, date_time_ymd,
};
use rustls::version::{TLS12, TLS13};
use serde_json::{Value, json};

use super::servers::{Identity, api_server, bundle, tls, tls_with};
use super::{assert_refused, get, load};
use crate::{Api, JSON};

type Edit = fn(&mut CertificateParams);

const CA: Edit = |_| {};
const NOT_CA: Edit = |it| it.is_ca = IsCa::ExplicitNoCa;
const EXPIRED: Edit = |it| it.not_after = date_time_ymd(2001, 1, 1);
/// What makes any certificate of a chain unfit.
const FAULTS: [(Edit, &str); 4] = [
    (EXPIRED, "Expired"),
    (|it| it.not_before = date_time_ymd(3001, 1, 1), "NotValidYet"),
    (|it| it.extended_key_usages = vec![Usage::ClientAuth], "InvalidPurpose"),
    (|it| it.custom_extensions = vec![unknown_critical_extension()], "UnsupportedCriticalExtension"),
];

fn unknown_critical_extension() -> CustomExtension {
    let mut extension = CustomExtension::from_oid_content(&[1, 3, 9, 9], vec![5, 0]);
    extension.set_criticality(true);
    extension
}

fn cluster(port: u16, roots: &[&Identity]) -> Value {
    json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority-data": bundle(roots)})
}

async fn connect(chain: &[&Identity], roots: &[&Identity]) -> Result<String, String> {
    get(cluster(api_server(tls(chain)).await, roots), "").await
}

#[tokio::test]
async fn a_self_signed_certificate_is_accepted_only_if_it_is_trusted() {
    let fit: [Edit; 5] = [
        CA,
        NOT_CA,
        |it| it.is_ca = IsCa::Ca(BasicConstraints::Constrained(0)),
        |it| it.extended_key_usages = vec![Usage::ClientAuth, Usage::ServerAuth],
        |it| it.extended_key_usages = vec![Usage::Any],
    ];
    for edit in fit {
        let (server, other) = (Identity::new("server", None, edit), Identity::new("other", None, edit));
        assert!(connect(&[&server], &[&other, &server]).await.unwrap().contains("Bearer t0k"));
        assert_refused(connect(&[&server], &[&other]).await, "UnknownIssuer");
        assert_refused(connect(&[&server], &[&Identity::new("server", None, edit)]).await, "BadSignature");
        assert_refused(connect(&[&other, &server], &[&server]).await, "UnknownIssuer");
    }
}

#[tokio::test]
async fn a_trusted_certificate_needs_no_trusted_issuer() {
    let server = Identity::new("server", Some(&Identity::new("root", None, CA)), NOT_CA);
    connect(&[&server], &[&server]).await.unwrap();
}

#[tokio::test]
async fn a_certificate_that_a_trusted_ca_signed_is_accepted() {
    let root = Identity::new("root", None, CA);
    let middle = Identity::new("middle", Some(&root), CA);
    let not_critical: Edit = |it| {
        it.is_ca = IsCa::NoCa;
        it.custom_extensions = vec![CustomExtension::from_oid_content(&[2, 5, 29, 19], vec![0x30, 3, 1, 1, 0xff])];
    };
    for edit in [CA, NOT_CA, not_critical] {
        let (near, far) = (Identity::new("server", Some(&root), edit), Identity::new("server", Some(&middle), edit));
        connect(&[&near], &[&root]).await.unwrap();
        connect(&[&far, &middle], &[&root]).await.unwrap();
        connect(&[&far], &[&middle]).await.unwrap();
        assert_refused(connect(&[&far], &[&root]).await, "UnknownIssuer");
        assert_refused(connect(&[&near], &[&Identity::new("root", None, CA)]).await, "BadSignature");
    }
}

#[tokio::test]
async fn an_unfit_server_certificate_is_refused_however_it_is_trusted() {
    let root = Identity::new("root", None, CA);
    let no_names: (Edit, _) = (|it| it.subject_alt_names.clear(), "not valid for name");
    for (fault, words) in FAULTS.into_iter().chain([no_names]) {
        let (alone, signed) = (Identity::new("127.0.0.1", None, fault), Identity::new("server", Some(&root), fault));
        assert_refused(connect(&[&alone], &[&alone]).await, words);
        assert_refused(connect(&[&signed], &[&root]).await, words);
    }
}

#[tokio::test]
async fn an_unfit_issuer_is_refused() {
    let other_names: Edit = |it| {
        let permitted_subtrees = vec![GeneralSubtree::DnsName("other.test".into())];
        it.name_constraints = Some(NameConstraints { permitted_subtrees, excluded_subtrees: Vec::new() });
    };
    let faults: [(Edit, _); 4] = [
        (NOT_CA, "EndEntityUsedAsCa"),
        (|it| it.is_ca = IsCa::NoCa, "EndEntityUsedAsCa"),
        (|it| it.key_usages = vec![KeyUsagePurpose::DigitalSignature], "EndEntityUsedAsCa"),
        (other_names, "NameConstraintViolation"),
    ];
    let root = Identity::new("root", None, CA);
    for (fault, words) in FAULTS.into_iter().chain(faults) {
        let issuer = Identity::new("issuer", Some(&root), fault);
        let server = Identity::new("server", Some(&issuer), CA);
        assert_refused(connect(&[&server], &[&issuer]).await, words);
        assert_refused(connect(&[&server, &issuer], &[&root]).await, words);
    }
}

#[tokio::test]
async fn a_roots_path_length_is_kept() {
    let root = Identity::new("root", None, |it| it.is_ca = IsCa::Ca(BasicConstraints::Constrained(0)));
    let middle = Identity::new("middle", Some(&root), CA);
    let server = Identity::new("server", Some(&middle), CA);
    connect(&[&middle], &[&root]).await.unwrap();
    assert_refused(connect(&[&server, &middle], &[&root]).await, "PathLenConstraintViolated");
}

#[tokio::test]
async fn a_renewed_root_counts_beside_the_expired_one() {
    let old = Identity::new("root", None, EXPIRED);
    let new = old.reissued(|it| it.not_after = date_time_ymd(3001, 1, 1));
    connect(&[&Identity::new("server", Some(&old), NOT_CA)], &[&old, &new]).await.unwrap();
}

#[tokio::test]
async fn tls_server_name_replaces_the_host() {
    let server = Identity::new("server", None, |it| drop(it.subject_alt_names.remove(0)));
    let mut cluster = cluster(api_server(tls(&[&server])).await, &[&server]);
    for (name, refusal) in
        [("", "name \"127.0.0.1\""), ("other.test", "name \"other.test\""), ("a b", "tls-server-name")]
    {
        cluster["tls-server-name"] = name.into();
        assert_refused(get(cluster.clone(), "").await, refusal);
    }
    cluster["tls-server-name"] = "api.test".into();
    get(cluster, "").await.unwrap();
}

#[tokio::test]
async fn the_server_must_hold_the_certificates_key() {
    let (server, other) = (Identity::self_signed(), Identity::self_signed());
    for version in [&TLS12, &TLS13] {
        get(cluster(api_server(tls_with(&[&server], &server.key, version)).await, &[&server]), "").await.unwrap();
        let port = api_server(tls_with(&[&server], &other.key, version)).await;
        assert_refused(get(cluster(port, &[&server]), "").await, "BadSignature");
    }
}

#[tokio::test]
async fn verification_is_skipped_only_on_request_and_with_no_authority() {
    let server = Identity::self_signed();
    let mut cluster = cluster(api_server(tls(&[&server])).await, &[&server]);
    cluster["insecure-skip-tls-verify"] = true.into();
    assert_refused(get(cluster.clone(), "").await, "both certificate-authority and insecure-skip-tls-verify");
    cluster["certificate-authority-data"].take();
    get(cluster.clone(), "").await.unwrap();
    cluster["insecure-skip-tls-verify"].take();
    // The words depend on whether the system has roots.
    assert_refused(get(cluster, "").await, "certificate");
}

#[tokio::test]
async fn a_pods_authority_is_read_again_when_it_is_rotated() {
    let (old, new) = (Identity::self_signed(), Identity::self_signed());
    let path = std::env::temp_dir().join(format!("rayward-ca-{}.crt", std::process::id()));
    std::fs::write(&path, old.certificate.pem()).unwrap();
    let mut config = load(cluster(api_server(tls(&[&new])).await, &[&old]), "").await.unwrap();
    config.kube.root_cert_file = Some(path.clone());
    let api = Api::new(&config).unwrap();
    let before = api.get("/version", JSON).await;
    std::fs::write(&path, new.certificate.pem()).unwrap();
    let after = api.get("/version", JSON).await;
    std::fs::remove_file(path).unwrap();
    assert_refused(before.map(|it| it.1), "BadSignature");
    assert_eq!(after.unwrap().0, 200);
}
