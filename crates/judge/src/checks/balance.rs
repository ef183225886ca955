use grabli_history::Answer;

use crate::Case;
use crate::verdict::Notes;

/// As many as `lb` has workers.
const FIRST: usize = 4;

pub(super) fn balanced(case: &Case<'_>, notes: &mut Notes) {
    let history = case.history;
    let mut served = Vec::new();
    for exchange in &history.exchanges {
        if let Some(Answer::Http { backend: Some(backend), .. }) = &exchange.answer {
            served.push((exchange, backend.as_str()));
        }
    }
    let Some(served) = served.get(..FIRST) else {
        return notes.doubt(format!("fewer than {FIRST} requests reached a backend"), []);
    };
    if served.windows(2).any(|pair| pair[0].0.connection == pair[1].0.connection) {
        return notes.doubt("the device reuses its connection, and the skew takes short ones", []);
    }
    let backends: Vec<_> = served.iter().map(|(_, backend)| *backend).collect();
    let on_first = backends.iter().filter(|backend| **backend == backends[0]).count();
    notes.fact(format!(
        "backends: {}; that is {on_first} and {}",
        backends.join(", "),
        FIRST - on_first
    ));
    if on_first == FIRST {
        let evidence = served.iter().map(|(exchange, backend)| case.show(exchange).with(backend));
        notes.rake(format!("{FIRST} of {FIRST} requests reached {}", backends[0]), evidence);
    }
}
