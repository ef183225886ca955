macro_rules! defects {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// A mistake that real firmware makes. Search for a variant to see the whole of it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Defect {
            $($(#[$doc])* $variant,)*
        }

        impl Defect {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// What follows `defect=` in the options.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

defects! {
    /// A POST carries no `Idempotency-Key`.
    NoRequestKey = "no-request-key",
    /// The name goes into the JSON as it is.
    NoEscaping = "no-escaping",
    /// Any 4xx ends a reading, 408 and 429 too.
    GivesUpOn4xx = "gives-up-on-4xx",
    /// Any 5xx ends a reading.
    GivesUpOn5xx = "gives-up-on-5xx",
    /// QoS 0, and readings taken while offline are dropped.
    MqttFireAndForget = "mqtt-fire-and-forget",
    /// A reading is dropped after ten attempts.
    GivesUpAfterRetries = "gives-up-after-retries",
    /// `Content-Length` counts characters.
    CountsLetters = "counts-letters",
    /// A long name is cut at a byte.
    CutsMidLetter = "cuts-mid-letter",
    /// Only the device's own backoff delays a retry.
    IgnoresRetryAfter = "ignores-retry-after",
    /// A reading that was refused for good is sent again.
    Retries400 = "retries-400",
    /// Every retry waits 2 s.
    NoBackoff = "no-backoff",
    /// A retry waits for the whole of the backoff.
    NoJitter = "no-jitter",
    /// Every device draws the same jitter.
    SharedSeed = "shared-seed",
    /// The first token is used for ever.
    NoTokenRefresh = "no-token-refresh",
    /// A 401 brings a new token, but ends the reading that met it.
    DropsOn401 = "drops-on-401",
    /// The token is part of the image, and there is no login.
    CompiledToken = "compiled-token",
    /// The certificate is not checked at all.
    TrustsAnyCert = "trusts-any-cert",
    /// A certificate for another host is accepted.
    SkipsNameCheck = "skips-name-check",
    /// A certificate is accepted outside its dates.
    SkipsDateCheck = "skips-date-check",
    /// A reading that is sent again gets a fresh `seq`.
    MqttRestamps = "mqtt-restamps",
    /// An unacknowledged PUBLISH is repeated every 2 s on the same connection.
    MqttResendsLive = "mqtt-resends-live",
    /// The wait for PUBACK or PINGRESP has no end.
    MqttNoTimeout = "mqtt-no-timeout",
    /// A keep-alive is promised, and no ping is sent.
    MqttNoPing = "mqtt-no-ping",
    /// The device subscribes once after boot.
    MqttNoResubscribe = "mqtt-no-resubscribe",
    /// A PUBLISH that comes before SUBACK is ignored.
    MqttDropsEarlyPublish = "mqtt-drops-early-publish",
    /// CONNACK resets the backoff.
    MqttBackoffResetsOnConnack = "mqtt-backoff-resets-on-connack",
    /// The wait for CONNACK has no end.
    MqttWaitsForConnack = "mqtt-waits-for-connack",
    /// Every device has the client id `sensor`.
    MqttFixedClientId = "mqtt-fixed-client-id",
    /// A packet over 256 bytes ends the connection.
    MqttChokesOnBig = "mqtt-chokes-on-big",
    /// A command is carried out each time that it arrives.
    MqttRepeatsCommands = "mqtt-repeats-commands",
    /// The same, on either transport.
    RepeatsCommands = "repeats-commands",
    /// The ids of commands are kept in RAM alone.
    ForgetsCommands = "forgets-commands",
    /// A command counts as done once its id is read, even if the rest of the reply never comes.
    TicksOffEarly = "ticks-off-early",
    /// A long poll that fails is the last.
    StopsListening = "stops-listening",
    /// A long poll that fails is repeated with no pause.
    PollsAtOnce = "polls-at-once",
    /// No wait has an end.
    NoTimeout = "no-timeout",
    /// A reply without `Content-Length` is a failure.
    NeedsContentLength = "needs-content-length",
    /// Each read is taken for one whole HTTP reply or MQTT packet.
    OneReadReply = "one-read-reply",
    /// When a write has blocked for 250 ms, a buffer's worth of the message is lost.
    IgnoresShortWrite = "ignores-short-write",
    /// Only headers spelt `Like-This` are known, and a reply framed by any other is a failure.
    ExactHeaderCase = "exact-header-case",
    /// Any status ends a reading, silently.
    AnyReplyIsSuccess = "any-reply-is-success",
    /// Every connection comes from port 49152. Firmware only.
    FixedLocalPort = "fixed-local-port",
    /// Each failed attempt leaks one of 20 sockets.
    LeaksOnFailure = "leaks-on-failure",
    /// Reading numbers start from 1 at every boot.
    ForgetsSequence = "forgets-sequence",
    /// -0.50 is printed as 0.50.
    LosesSign = "loses-sign",
    /// A failed read is printed as `nan`.
    PrintsNan = "prints-nan",
    /// The server's name is resolved once after boot. Firmware only.
    CachesDns = "caches-dns",
    /// A redirect is followed, and `Authorization` goes along to another origin.
    RedirectsWithToken = "redirects-with-token",
    /// A TLS record over 2 KB ends the connection.
    SmallTlsBuffer = "small-tls-buffer",
    /// A download is accepted unchecked.
    SkipsHash = "skips-hash",
    /// Readings stop when the uptime passes 2^32 ms.
    WrapsAt32Bits = "wraps-at-32-bits",
    /// Packet id 65,535 is followed by 0.
    PacketIdZero = "packet-id-zero",
    /// A reading that has met both a 429 and a cut or reset is dropped, silently.
    TwoFaults = "two-faults",
}

/// The defects that are switched on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Defects(u64);

const _: () = assert!(Defect::ALL.len() <= u64::BITS as usize);

impl Defects {
    pub fn insert(&mut self, defect: Defect) {
        self.0 |= 1 << defect as u32;
    }

    pub fn has(self, defect: Defect) -> bool {
        self.0 & (1 << defect as u32) != 0
    }
}
