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
