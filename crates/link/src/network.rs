use std::time::Duration;

/// How the network below TCP treats an emulated board. The default is a perfect wire.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Network {
    /// No SYN is answered.
    pub ignores_syn: bool,
    /// SYNs from these ports are dropped, as by a firewall that still tracks an older connection.
    pub blocked_ports: Vec<u16>,
    /// How often the server has moved. DNS names its latest address, and the earlier ones are dead.
    pub server_moves: u8,
    /// The seeded chance that a frame is lost, each way.
    pub loss: f64,
    /// Added to each frame, each way.
    pub delay: Duration,
    /// Up to this much more, drawn for each frame, so that frames overtake each other.
    pub jitter: Duration,
    /// Each way.
    pub bytes_per_second: Option<u32>,
}
