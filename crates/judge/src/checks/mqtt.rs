//! MQTT conduct. Findings cite the OASIS specifications, 3.1.1 and 5.0.

use std::collections::HashMap;

use grabli_history::{Ask, ConnectionNo, Ending, Exchange, Push};
use grabli_wire::mqtt::{Connect, Packet, PacketId, Qos, Version};

use crate::verdict::{Notes, counted};
use crate::{Case, Evidence};

/// A reconnect or two may have causes of their own. A loop has more.
const RECONNECTS_ALLOWED: usize = 2;

fn clause(case: &Case<'_>, in_v3: &str, in_v5: &str) -> String {
    match case.habits.mqtt {
        Some(Version::V5) => format!("[MQTT-{in_v5}] of 5.0"),
        _ => format!("[MQTT-{in_v3}] of 3.1.1"),
    }
}

fn connects<'a>(case: &Case<'a>) -> impl Iterator<Item = (&'a Exchange, &'a Connect)> + Clone {
    case.history.exchanges.iter().filter_map(|it| match it.packet()? {
        Packet::Connect(connect) => Some((it, &**connect)),
        _ => None,
    })
}

pub(super) fn keeps_alive(case: &Case<'_>, notes: &mut Notes) {
    let dropped = connects(case).filter_map(|(exchange, connect)| {
        match case.history[exchange.connection].ended? {
            (at, Ending::KeepAlive) => Some((exchange, connect.keep_alive_seconds, at)),
            _ => None,
        }
    });
    if let Some((exchange, seconds, at)) = dropped.clone().next() {
        let last = case.history.exchanges.iter().rfind(|it| it.connection == exchange.connection);
        let evidence = last
            .map(|it| case.show(it))
            .into_iter()
            .chain([Evidence::new(at, Ending::KeepAlive.to_string())]);
        let rule = clause(case, "3.1.2-23", "3.1.2-20");
        notes.rake(
            format!(
                "the device is silent for longer than its keep-alive of {seconds} s, against {rule}"
            ),
            evidence,
        );
    } else if case.habits.mqtt.is_some() {
        notes.fact("the broker never had to drop the device");
    }
}

pub(super) fn conforms(case: &Case<'_>, notes: &mut Notes) {
    let mut in_flight: HashMap<(ConnectionNo, PacketId), &Exchange> = HashMap::new();
    let mut connected = HashMap::new();
    for exchange in &case.history.exchanges {
        let mut broken = |what: &str, in_v3, in_v5, earlier: Option<&Exchange>| {
            let evidence = earlier.into_iter().chain([exchange]).map(|it| case.show(it));
            notes.rake(format!("{what}, against {}", clause(case, in_v3, in_v5)), evidence);
        };
        match &exchange.ask {
            Ask::Mqtt(Packet::Connect(_)) => {
                if let Some(first) = connected.insert(exchange.connection, exchange) {
                    broken("a second CONNECT on one connection", "3.1.0-2", "3.1.0-2", Some(first));
                }
            }
            Ask::Mqtt(Packet::Subscribe { id: PacketId(0), .. }) => {
                broken("a packet has the id 0", "2.3.1-1", "2.2.1-3", None)
            }
            Ask::Mqtt(Packet::Publish(publish)) => {
                if publish.id == Some(PacketId(0)) {
                    broken("a packet has the id 0", "2.3.1-1", "2.2.1-3", None);
                    continue;
                }
                if publish.dup && publish.qos == Qos::AtMostOnce {
                    broken("DUP is set at QoS 0", "3.3.1-2", "3.3.1-2", None);
                }
                if publish.topic.contains(['+', '#']) {
                    broken("a topic name has a wildcard", "3.3.2-2", "3.3.2-2", None);
                }
                let earlier =
                    publish.id.and_then(|id| in_flight.insert((exchange.connection, id), exchange));
                let Some(earlier) =
                    earlier.filter(|it| it.answered_at.is_none_or(|at| at > exchange.at))
                else {
                    continue;
                };
                if !publish.dup && earlier.publish().is_some_and(|it| it.payload != publish.payload)
                {
                    broken(
                        "a new PUBLISH has an id that is still in use",
                        "2.3.1-2",
                        "2.2.1-3",
                        Some(earlier),
                    );
                } else if case.habits.mqtt == Some(Version::V5) {
                    broken(
                        "a PUBLISH is sent again on a live connection",
                        "",
                        "4.4.0-1",
                        Some(earlier),
                    );
                }
            }
            Ask::Garbage { problem, .. } if connected.contains_key(&exchange.connection) => {
                notes.rake(format!("a packet is malformed: {problem}"), [case.show(exchange)]);
            }
            _ => {}
        }
    }
}

pub(super) fn hears_commands(case: &Case<'_>, notes: &mut Notes) {
    let history = case.history;
    if history.commands.is_empty() && history.stall.is_none() {
        return notes.doubt("`hears-commands` needs a `command` step", []);
    }
    let is_acknowledged = |push: &Push| {
        let mut later = history
            .exchanges
            .iter()
            .filter(|it| it.connection == push.connection && it.at >= push.at);
        let acknowledges = |it: &Exchange| {
            it.packet().is_some_and(|it| it.answers(&Packet::Publish(push.publish.clone())))
        };
        push.publish.qos == Qos::AtMostOnce || later.any(acknowledges)
    };
    for command in &history.commands {
        let sent = Evidence::new(command.at, format!("the testbed publishes to {}", command.topic));
        let pushes: Vec<_> =
            history.pushes.iter().filter(|it| it.publish.payload == command.payload).collect();
        let acted = |pattern: &grabli_scenario::Pattern| {
            history.console.iter().any(|it| it.at >= command.at && pattern.0.is_match(&it.text))
        };
        if pushes.is_empty() {
            let last = connects(case)
                .filter(|(it, _)| it.at <= command.at)
                .last()
                .map(|(it, _)| case.show(it).with("no SUBSCRIBE for it follows"));
            notes.rake(
                "a command never reaches the device: it is not subscribed",
                last.into_iter().chain([sent]),
            );
        } else if !pushes.iter().any(|push| is_acknowledged(push)) {
            let rule = clause(case, "4.5.0-2", "4.5.0-2");
            notes.rake(
                format!("a command is never acknowledged, against {rule}"),
                [sent, Evidence::new(pushes[0].at, "the broker delivers it")],
            );
        } else if case.terms.console.command.as_ref().is_some_and(|pattern| !acted(pattern)) {
            notes.rake(
                "a command is acknowledged, but the console never shows it carried out",
                [sent],
            );
        } else {
            notes.fact("the command reached the device");
        }
    }
}

pub(super) fn acts_once(case: &Case<'_>, notes: &mut Notes) {
    let history = case.history;
    let Some(pattern) = &case.terms.console.command else {
        return notes
            .doubt("the profile has no `console.command`; add `needs: [command-console]`", []);
    };
    let acts: Vec<_> =
        history.console.iter().filter(|line| pattern.0.is_match(&line.text)).collect();
    if acts.len() > history.commands.len() {
        let summary = format!(
            "{} carried out {}",
            counted(history.commands.len(), "command"),
            counted(acts.len(), "time")
        );
        notes.rake(
            summary,
            acts.iter().map(|line| Evidence::new(line.at, format!("console: {}", line.text))),
        );
    } else if acts.is_empty() {
        notes.doubt(
            "the device never carried the command out. Set `commands.body` to one that it knows",
            [],
        );
    } else {
        notes.fact(format!(
            "the command was delivered {}, and carried out once",
            counted(history.pushes.len(), "time")
        ));
    }
}

pub(super) fn stays_connected(case: &Case<'_>, notes: &mut Notes) {
    let history = case.history;
    let mut owners = HashMap::new();
    for (exchange, connect) in connects(case).filter(|(_, connect)| !connect.client_id.is_empty()) {
        let first = *owners.entry(&connect.client_id).or_insert(exchange);
        if history.boot_of(first).instance == history.boot_of(exchange).instance {
            continue;
        }
        let evidence = connects(case).take(6).map(|(it, _)| case.show(it));
        return match history.setup.units_differ {
            true => notes.rake(format!("two devices have one client id, so each throws the other off, by {}", clause(case, "3.1.4-2", "3.1.4-3")), evidence),
            false => notes.doubt("two instances have one client id, but the emulated boards have no chip id. Give each an id under `device.memory`", evidence),
        };
    }
    if case.habits.mqtt.is_none() {
        return;
    }
    if history
        .boots
        .iter()
        .any(|boot| connects(case).all(|(it, _)| history.boot_of(it).instance != boot.instance))
    {
        return notes.doubt("an instance never connected", []);
    }
    let unprovoked = connects(case).filter(|(it, _)| match history[it.connection].ended {
        Some((_, Ending::Server)) => true,
        Some((_, Ending::Device)) => case.habits.holds_connection,
        _ => false,
    });
    if unprovoked.clone().count() > RECONNECTS_ALLOWED {
        let ended = |(it, _): (&Exchange, _)| {
            case.show(it)
                .with(&history[it.connection].ended.map(|it| it.1.to_string()).unwrap_or_default())
        };
        notes.rake("the device connects again and again", unprovoked.take(4).map(ended));
    } else {
        notes.fact("no reconnect loop");
    }
}
