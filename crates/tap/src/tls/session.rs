//! The server's end of one TLS connection, with no I/O.

use std::io::{Read, Write};
use std::sync::Arc;

use grabli_history::Handshake;
use rustls::server::{Accepted, AcceptedAlert, Acceptor};
use rustls::{
    AlertDescription as Alert, PeerIncompatible, ProtocolVersion, ServerConfig, ServerConnection,
};

/// Waits for the ClientHello, which says what name the certificate needs.
#[derive(Default)]
pub(crate) struct Greeting(Acceptor);

pub(crate) struct Hello(Result<Accepted, (rustls::Error, Option<AcceptedAlert>)>);

pub(crate) struct Session {
    connection: Option<ServerConnection>,
    failure: Option<rustls::Error>,
    alert: Vec<u8>,
}

impl Greeting {
    pub(crate) fn read(&mut self, mut bytes: &[u8]) -> Option<Hello> {
        while !bytes.is_empty() {
            if let Err(error) = self.0.read_tls(&mut bytes) {
                return Some(Hello(Err((rustls::Error::General(error.to_string()), None))));
            }
            if let Some(hello) = self.0.accept().transpose() {
                return Some(Hello(hello.map_err(|(error, alert)| (error, Some(alert)))));
            }
        }
        None
    }
}

impl Hello {
    pub(crate) fn server_name(&self) -> Option<String> {
        self.0.as_ref().ok()?.client_hello().server_name().map(Into::into)
    }
}

impl Session {
    pub(crate) fn accept(hello: Hello, config: Arc<ServerConfig>) -> Self {
        match hello.0.and_then(|it| {
            it.into_connection(config).map_err(|(error, alert)| (error, Some(alert)))
        }) {
            Ok(mut connection) => {
                connection.set_buffer_limit(None);
                Self { connection: Some(connection), failure: None, alert: Vec::new() }
            }
            Err((error, refusal)) => {
                let mut alert = Vec::new();
                let _ = refusal.map(|mut refusal| refusal.write_all(&mut alert));
                Self { connection: None, failure: Some(error), alert }
            }
        }
    }

    /// The text in these records, and the records that go back.
    pub(crate) fn open(&mut self, mut bytes: &[u8]) -> (Vec<u8>, Vec<u8>) {
        let mut text = Vec::new();
        while let Some(connection) =
            self.connection.as_mut().filter(|_| !bytes.is_empty() && self.failure.is_none())
        {
            match connection.read_tls(&mut bytes) {
                Ok(0) => break,
                Ok(_) => self.failure = connection.process_new_packets().err(),
                Err(error) => self.failure = Some(rustls::Error::General(error.to_string())),
            }
            // It ends with "would block", having appended all there is.
            let _ = connection.reader().read_to_end(&mut text);
        }
        (text, self.records())
    }

    pub(crate) fn seal(&mut self, text: &[u8]) -> Vec<u8> {
        let _ = self.connection.as_mut().map(|connection| connection.writer().write_all(text));
        self.records()
    }

    pub(crate) fn close(&mut self) -> Vec<u8> {
        self.connection.iter_mut().for_each(|connection| connection.send_close_notify());
        self.records()
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    pub(crate) fn handshake(&self) -> Handshake {
        match (self.connection.as_ref().filter(|it| !it.is_handshaking()), &self.failure) {
            (Some(connection), _) => Handshake::Done {
                version: if connection.protocol_version() == Some(ProtocolVersion::TLSv1_2) {
                    "1.2"
                } else {
                    "1.3"
                },
                client_certificate: connection.peer_certificates().is_some(),
            },
            (None, Some(error)) => Handshake::Failed(diagnose(error)),
            (None, None) => Handshake::Unfinished,
        }
    }

    fn records(&mut self) -> Vec<u8> {
        let mut records = std::mem::take(&mut self.alert);
        while let Some(connection) = self.connection.as_mut().filter(|it| it.wants_write()) {
            let _ = connection.write_tls(&mut records);
        }
        records
    }
}

fn diagnose(error: &rustls::Error) -> String {
    use rustls::Error::{
        AlertReceived, InvalidCertificate, NoCertificatesPresented,
        PeerIncompatible as Incompatible,
    };
    const TRUST: &str = "Build grabli-ca/ca.pem into the test image (`grabli init` makes it), or name yours under `tls`";
    match error {
        AlertReceived(Alert::UnknownCA) => format!("the device does not know the CA. {TRUST}"),
        AlertReceived(Alert::CertificateExpired) => "the device finds the certificate outside its dates. See `date` in the profile".into(),
        AlertReceived(alert @ (Alert::BadCertificate | Alert::CertificateUnknown | Alert::DecryptError)) => {
            format!("the device rejects the certificate ({alert:?}). {TRUST}")
        }
        AlertReceived(alert) => format!("the device sent the alert {alert:?}"),
        Incompatible(PeerIncompatible::NoCipherSuitesInCommon | PeerIncompatible::NoSignatureSchemesInCommon | PeerIncompatible::NoKxGroupsInCommon) => {
            "no shared cipher. The testbed has ECDHE with AES-GCM or ChaCha20, and an ECDSA P-256 key; for RSA, name a certificate under `tls`".into()
        }
        Incompatible(why) => format!("no shared version or extension ({why:?}). The testbed has TLS 1.2 and 1.3"),
        NoCertificatesPresented => "the device shows no client certificate, and `tls.client_ca` asks for one".into(),
        InvalidCertificate(why) => format!("`tls.client_ca` does not vouch for the device's certificate ({why})"),
        other => other.to_string(),
    }
}
