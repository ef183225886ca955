//! The history in words, for evidence.

use grabli_history::{Answer, Ask, DeviceTime, Exchange, ExchangeNo, Handshake, History};
use grabli_wire::mqtt::Packet;

use crate::{Case, Evidence, Redactor};

impl Case<'_> {
    /// `POST /v1/readings  seq=11  -> 429, Retry-After: 20`.
    pub fn describe(&self, exchange: &Exchange) -> String {
        let readings = self.readings(exchange);
        let mut parts = vec![asked(&exchange.ask)];
        if self.history.instances() > 1 {
            parts.insert(0, format!("#{}", self.history.boot_of(exchange).instance.0 + 1));
        }
        let label = readings.first().and_then(|first| self.habits.telemetry.label(first));
        parts.extend(label.map(|label| match readings.len() {
            1 => label,
            all => format!("{label} and {} more", all - 1),
        }));
        if matches!(exchange.ask, Ask::Http(_) | Ask::Mqtt(_)) {
            let retry_after = match exchange.answer {
                Some(Answer::Http { retry_after: Some(wait), .. }) => {
                    format!(", Retry-After: {}", wait.as_secs())
                }
                _ => String::new(),
            };
            parts.extend(outcome(exchange).map(|outcome| format!("-> {outcome}{retry_after}")));
        }
        parts.join("  ")
    }

    pub(crate) fn show(&self, exchange: &Exchange) -> Evidence {
        Evidence::new(exchange.at, self.describe(exchange))
    }

    pub(crate) fn show_all<'a>(
        &'a self,
        numbers: &'a [ExchangeNo],
    ) -> impl Iterator<Item = Evidence> + 'a {
        numbers.iter().map(|number| self.show(&self.history[*number]))
    }
}

fn asked(ask: &Ask) -> String {
    match ask {
        Ask::Http(request) => format!("{:.16} {:.80}", request.method, request.path()),
        Ask::Mqtt(Packet::Publish(it)) => format!("PUBLISH {:.80} QoS {}", it.topic, it.qos as u8),
        Ask::Mqtt(Packet::Connect(it)) => format!("CONNECT {:.80}", it.client_id),
        Ask::Mqtt(packet) => packet.name().into(),
        Ask::Garbage { start, length, .. } | Ask::Unfinished { start, length } => {
            let line = start.split(|byte| *byte == b'\r').next().unwrap_or_default();
            format!("{length} bytes: {}", excerpt(line))
        }
    }
}

/// `429`, `PUBACK, which never arrived`. None for a packet that needs no answer.
pub(crate) fn outcome(exchange: &Exchange) -> Option<String> {
    let said = match &exchange.answer {
        Some(Answer::Http { status, .. }) => status.to_string(),
        Some(Answer::Mqtt(packet)) => match packet.refusal() {
            Some(code) => format!("{} refusing with {code:#04x}", packet.name()),
            None => packet.name().into(),
        },
        None if exchange.forwarded => return None,
        None => return Some("never reached the server".into()),
    };
    Some(if exchange.withheld { format!("{said}, which did not arrive") } else { said })
}

/// The start of a body, with what is not UTF-8 as `\xNN`. Secrets go first, lest the cut hide them
/// from the redactor.
pub(crate) fn excerpt(bytes: &[u8]) -> String {
    let pieces = bytes[..bytes.len().min(4096)].utf8_chunks();
    let text: String =
        pieces.map(|it| format!("{}{}", it.valid(), it.invalid().escape_ascii())).collect();
    let text = Redactor::default().redact(&text);
    if text.chars().count() > 160 { format!("{text:.160}…") } else { text.into_owned() }
}

/// The last lines of the console, and the last failed handshake, up to `end`.
pub(crate) fn last_signs(history: &History, end: DeviceTime) -> Vec<Evidence> {
    let lines = history.console.iter().rev().filter(|line| line.at <= end).take(6);
    let mut signs: Vec<_> = lines
        .map(|it| Evidence::new(it.at, format!("console: {}", excerpt(it.text.as_bytes()))))
        .collect();
    signs.reverse();
    signs.extend(history.connections.iter().rev().find_map(|connection| {
        match &connection.tls.as_ref()?.handshake {
            Handshake::Failed(why) => {
                Some(Evidence::new(connection.opened, format!("TLS failed: {why}")))
            }
            _ => None,
        }
    }));
    signs
}
