//! The HTTP client: which request comes next, and what each status means for it.

mod date;
mod download;
mod listener;
mod redirect;
mod reply;
mod request;

use core::time::Duration;

use self::download::Download;
use self::listener::Listener;
pub use self::redirect::Origin;
use self::redirect::Redirect;
use self::reply::{Piece, Reply};
use self::request::Request;
use crate::device::End;
use crate::field::JsonField;
use crate::outbox::Outbox;
use crate::time::Deadline;
use crate::wire::Progress;
use crate::{Auth, Commands, Config, Defect, Failure, Instant, Note};

/// A mistake in a server's `Retry-After` must not silence a fleet for good.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

type Token = JsonField<400>;

pub(crate) struct Client {
    exchange: Option<Exchange>,
    token: Token,
    /// There was a 401, and nothing has been accepted since.
    unauthorized: bool,
    next_poll: Instant,
    redirect: Redirect,
    /// Until it is accepted.
    download: Option<Download>,
    listener: Option<Listener>,
}

struct Exchange {
    request: Request,
    progress: Progress,
    reply: Reply,
    deadline: Deadline,
}

impl Client {
    pub(crate) fn new(config: &Config<'_>, now: Instant) -> Self {
        let polls = config.options.commands == Commands::Poll;
        let next_poll = if polls { now } else { Instant::NEVER };
        Self {
            exchange: None,
            token: Token::default(),
            unauthorized: false,
            next_poll,
            redirect: Redirect::default(),
            download: config.options.download.then(|| Download::new(config)),
            listener: (config.options.commands == Commands::Hub).then(|| Listener::new(config)),
        }
    }

    /// When the exchange times out, or else when the next one can start.
    pub(crate) fn due<const N: usize>(&self, outbox: &Outbox<'_, N>) -> Instant {
        match (&self.exchange, outbox.oldest()) {
            (Some(exchange), _) => exchange.deadline.at(),
            _ if self.redirect.request().is_some() => Instant::ZERO,
            (None, Some(_)) => outbox.backoff.until(),
            (None, None) => {
                let next = self.next_poll.min(self.download_due()).min(self.listener_due());
                outbox.backoff.until().max(next)
            }
        }
    }

    pub(crate) fn redirected_to(&self, config: &Config<'_>) -> Option<Origin<'_>> {
        self.redirect.target(config)?.elsewhere
    }

    pub(crate) fn never_connected<const N: usize>(
        &mut self,
        now: Instant,
        failure: Failure,
        outbox: &mut Outbox<'_, N>,
    ) {
        let request = self.redirect.end();
        self.back_off(now, request, failure, outbox);
    }

    pub(crate) fn connected<const N: usize>(&mut self, now: Instant, outbox: &Outbox<'_, N>) {
        self.start(now, outbox);
    }

    /// Does what was [`due`](Self::due).
    pub(crate) fn advance<const N: usize>(
        &mut self,
        now: Instant,
        outbox: &Outbox<'_, N>,
    ) -> Result<(), End> {
        if self.exchange.is_some() {
            return Err(Failure::TimedOut.into());
        }
        self.start(now, outbox);
        Ok(())
    }

    pub(crate) fn transmit<const N: usize>(
        &mut self,
        now: Instant,
        buffer: &mut [u8],
        outbox: &mut Outbox<'_, N>,
    ) -> usize {
        let Some(Exchange { request, progress, deadline, .. }) = &mut self.exchange else {
            return 0;
        };
        let config = &outbox.config;
        // A long request on a slow link is not a silent server.
        if progress.is_midway() {
            *deadline = Deadline::new(now, request.timeout(config));
        }
        let token = if config.has(Defect::CompiledToken) {
            Some(config.compiled_token.as_bytes()).filter(|token| !token.is_empty())
        } else {
            self.token.get().filter(|_| *request != Request::Login)
        };
        progress.fill(buffer, |out| request.write(out, config, token, self.redirect.target(config)))
    }

    pub(crate) fn received<const N: usize>(
        &mut self,
        now: Instant,
        bytes: &[u8],
        outbox: &mut Outbox<'_, N>,
    ) -> Result<(), End> {
        // Bytes that nobody asked for, such as a 408 on an idle connection, answer nothing.
        let exchange = self.exchange.as_mut().ok_or(End::Done)?;
        let config = outbox.config;
        exchange.deadline.extend(now, config.timeout());
        let used = exchange.reply.feed(bytes, config.options.defects, |piece| {
            self.redirect.take(piece);
            match (exchange.request, piece, &mut self.download) {
                (Request::Login, Piece::Body(byte), _) => self.token.scan("token", byte),
                (Request::Download { .. }, _, Some(download)) => download.take(piece),
                (Request::Listen { .. }, Piece::Body(byte), _) => {
                    self.listener.iter_mut().for_each(|listener| listener.scanner.scan(byte));
                }
                _ => {}
            }
        })?;
        let is_last_read = config.has(Defect::OneReadReply);
        if is_last_read && !exchange.reply.has_head() {
            return Err(Failure::Malformed.into());
        }
        let Some(exchange) =
            self.exchange.take_if(|exchange| exchange.reply.is_complete() || is_last_read)
        else {
            return Ok(());
        };
        let was_redirected = self.redirect.request().is_some();
        self.settle(now, &exchange, outbox);
        let same_server = !was_redirected && self.redirect.request().is_none();
        let in_step = exchange.progress.is_done() && used == bytes.len();
        if config.options.keep_alive && exchange.reply.allows_reuse() && in_step && same_server {
            Ok(())
        } else {
            Err(End::Done)
        }
    }

    pub(crate) fn lost<const N: usize>(
        &mut self,
        now: Instant,
        failure: Failure,
        outbox: &mut Outbox<'_, N>,
    ) {
        match self.exchange.take() {
            // A server may close an idle connection whenever it likes.
            None => {}
            Some(exchange) if exchange.reply.ends_at_close() => self.settle(now, &exchange, outbox),
            Some(exchange) => self.retry(now, &exchange, failure, outbox),
        }
    }

    fn start<const N: usize>(&mut self, now: Instant, outbox: &Outbox<'_, N>) {
        let download_due = self.download_due();
        let request = if let Some(request) = self.redirect.request() {
            request
        } else if logs_in(&outbox.config) && self.token.get().is_none() {
            self.token = Token::default();
            Request::Login
        } else if let Some(reading) = outbox.oldest() {
            Request::Reading(reading)
        } else if let Some(listener) = self.listener.as_mut().filter(|_| now < download_due) {
            listener.request(now, outbox.next_reading.min(download_due))
        } else if let Some(download) = self.download.as_ref().filter(|_| now < self.next_poll) {
            download.request()
        } else {
            Request::Commands
        };
        self.exchange = Some(Exchange {
            request,
            progress: Progress::default(),
            reply: Reply::default(),
            deadline: Deadline::new(now, request.timeout(&outbox.config)),
        });
    }

    fn download_due(&self) -> Instant {
        self.download.as_ref().map_or(Instant::NEVER, |download| download.backoff.until())
    }

    fn listener_due(&self) -> Instant {
        self.listener.as_ref().map_or(Instant::NEVER, Listener::due)
    }

    /// Acts on a whole reply.
    fn settle<const N: usize>(
        &mut self,
        now: Instant,
        exchange: &Exchange,
        outbox: &mut Outbox<'_, N>,
    ) {
        let (config, request, status) = (outbox.config, exchange.request, exchange.reply.status());
        let is_elsewhere = self.redirected_to(&config).is_some();
        let was_redirected = self.redirect.end().is_some();
        match (request, status) {
            // This leaves the backoff alone: a server that refuses its own tokens is still failing.
            (Request::Login, 200..=299) if self.token.get().is_some() => {}
            (Request::Login, 200..=299) => self.retry(now, exchange, Failure::Malformed, outbox),
            (Request::Login, _) => self.retry(now, exchange, Failure::Status(status), outbox),
            (Request::Reading(_), _) if config.has(Defect::AnyReplyIsSuccess) => {
                self.finish(now, request, outbox)
            }
            (Request::Download { from }, 200 | 206 | 416) => {
                self.unauthorized = false;
                outbox.backoff.reset();
                let verdict = self
                    .download
                    .as_mut()
                    .and_then(|download| download.settle(now, from, status, &config));
                self.download.take_if(|_| verdict == Some(Note::DownloadAccepted));
                verdict.into_iter().for_each(|note| outbox.note(note));
            }
            (Request::Listen { .. }, 200..=299) => {
                self.unauthorized = false;
                outbox.backoff.reset();
                self.listener.iter_mut().for_each(|listener| listener.heard(status, outbox));
            }
            (Request::Reading(_) | Request::Commands | Request::Ok(_), 200..=299) => {
                if request == Request::Commands && status != 204 {
                    outbox.note(Note::Command);
                }
                self.unauthorized = false;
                self.finish(now, request, outbox);
            }
            (_, 301 | 302 | 307 | 308)
                if !was_redirected && self.redirect.follow(request, &config) => {}
            (_, 401)
                if logs_in(&config) && !is_elsewhere && !config.has(Defect::NoTokenRefresh) =>
            {
                self.token = Token::default();
                if config.has(Defect::DropsOn401) {
                    self.finish(now, request, outbox);
                }
                if core::mem::replace(&mut self.unauthorized, true) {
                    self.retry(now, exchange, Failure::Status(status), outbox);
                }
            }
            _ if is_worth_repeating(status, &config)
                || matches!(request, Request::Download { .. } | Request::Listen { .. }) =>
            {
                self.retry(now, exchange, Failure::Status(status), outbox);
            }
            _ => {
                if let Request::Reading(reading) = request {
                    outbox.note(Note::Rejected { number: reading.number, status });
                }
                self.finish(now, request, outbox);
            }
        }
    }

    /// The request will not be sent again.
    fn finish<const N: usize>(
        &mut self,
        now: Instant,
        request: Request,
        outbox: &mut Outbox<'_, N>,
    ) {
        outbox.backoff.reset();
        if let Request::Reading(reading) = request {
            outbox.remove(reading);
        } else if let (Request::Ok(_), Some(listener)) = (request, &mut self.listener) {
            listener.confirmed();
        } else if request == Request::Commands {
            // Polls that an outage swallowed are not made up for.
            let interval = outbox.config.options.poll_interval;
            let late = now.since(self.next_poll).as_millis() % interval.as_millis();
            self.next_poll = now + (interval - Duration::from_millis(late as u64));
        }
    }

    fn retry<const N: usize>(
        &mut self,
        now: Instant,
        exchange: &Exchange,
        failure: Failure,
        outbox: &mut Outbox<'_, N>,
    ) {
        self.redirect.end();
        if exchange.request == Request::Login {
            self.token = Token::default();
        }
        let asked = if outbox.config.has(Defect::IgnoresRetryAfter) {
            Duration::ZERO
        } else {
            exchange.reply.retry_after().min(LONGEST_RETRY_AFTER)
        };
        // The jitter comes on top, or all who were told the same time would return together.
        self.back_off(now + asked, Some(exchange.request), failure, outbox);
    }

    /// The download and the listener have backoffs of their own, so as not to hold readings up.
    fn back_off<const N: usize>(
        &mut self,
        from: Instant,
        request: Option<Request>,
        failure: Failure,
        outbox: &mut Outbox<'_, N>,
    ) {
        match (request, &mut self.download, &mut self.listener) {
            (Some(Request::Listen { .. } | Request::Ok(_)), _, Some(listener)) => {
                if listener.backoff.is_reset() {
                    outbox.note(Note::Retrying(failure));
                }
                listener.fail(from, outbox);
            }
            (Some(Request::Download { .. }), Some(download), _) => {
                if download.backoff.is_reset() {
                    outbox.note(Note::Retrying(failure));
                }
                download.backoff.fail(from, outbox.config.options.defects);
            }
            _ => outbox.retry(from, failure),
        }
    }
}

fn logs_in(config: &Config<'_>) -> bool {
    config.options.auth == Auth::Login && !config.has(Defect::CompiledToken)
}

/// The policy for a status that is not a success. A redirect is never taken for delivery:
/// a captive portal sends those.
fn is_worth_repeating(status: u16, config: &Config<'_>) -> bool {
    match status {
        401 | 408 | 429 => !config.has(Defect::GivesUpOn4xx),
        400..500 => config.has(Defect::Retries400),
        500..600 => !config.has(Defect::GivesUpOn5xx),
        _ => true,
    }
}
