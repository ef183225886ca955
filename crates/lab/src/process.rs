//! A program in a container, alive for as long as this process holds its standard input.

use bollard::Docker;
use bollard::exec::{CreateExecOptions, StartExecResults};
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;
use tokio::sync::{oneshot, watch};

use crate::Error;
use crate::engine::is_not_found;

/// Runs its arguments, and kills their process group when standard input ends. The engine ends it
/// when grabli asks, and also when grabli dies.
const TETHER: &str = r#"umask 0; exec 3<&0
{ read -r _ <&3; kill -KILL 0; } >/dev/null 2>&1 &
exec "$@" </dev/null 3<&-"#;

pub(crate) struct Tethered {
    exec: String,
    state: watch::Receiver<State>,
    tether: Option<oneshot::Sender<()>>,
}

#[derive(Default)]
struct State {
    log: LogTail,
    exit_status: Option<i32>,
}

impl Tethered {
    pub(crate) async fn spawn(
        docker: &Docker,
        container: &str,
        argv: &[String],
    ) -> Result<Self, Error> {
        let command = ["sh", "-c", TETHER, "sh"].into_iter().chain(argv.iter().map(String::as_str));
        let options = CreateExecOptions {
            cmd: Some(command.collect()),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let id = docker.create_exec(container, options).await?.id;
        let StartExecResults::Attached { mut output, mut input } =
            docker.start_exec(&id, None).await?
        else {
            unreachable!("the exec was not asked to detach");
        };

        let (tether, cut) = oneshot::channel();
        tokio::spawn(async move {
            let _ = cut.await;
            let _ = input.shutdown().await;
        });
        let (report, state) = watch::channel(State::default());
        let (docker, exec) = (docker.clone(), id.clone());
        tokio::spawn(async move {
            while let Some(Ok(chunk)) = output.next().await {
                report.send_modify(|state| state.log.push(chunk.as_ref()));
            }
            let code = docker.inspect_exec(&id).await.ok().and_then(|exec| exec.exit_code);
            report.send_modify(|state| state.exit_status = Some(code.unwrap_or(-1) as i32));
        });
        Ok(Self { exec, state, tether: Some(tether) })
    }

    pub(crate) async fn is_alive(&self, docker: &Docker) -> Result<bool, Error> {
        match docker.inspect_exec(&self.exec).await {
            Ok(exec) => Ok(exec.running == Some(true)),
            Err(error) if is_not_found(&error) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    /// False if the program ended without printing `text`.
    pub(crate) async fn prints(&mut self, text: &str) -> bool {
        let settled = |state: &State| state.exit_status.is_some() || state.log.contains(text);
        self.state.wait_for(settled).await.is_ok_and(|state| state.exit_status.is_none())
    }

    /// All that the program printed, or the end of it.
    pub(crate) async fn output(mut self) -> String {
        let ended = self.state.wait_for(|state| state.exit_status.is_some()).await;
        ended.map(|state| state.log.text()).unwrap_or_default()
    }

    pub(crate) async fn kill(mut self) {
        self.tether.take();
        self.output().await;
    }
}

impl grabli_link::Process for Tethered {
    fn exit_status(&self) -> Option<i32> {
        self.state.borrow().exit_status
    }

    fn log_tail(&self) -> String {
        self.state.borrow().log.last_lines()
    }
}

/// The end of a program's output, in bounded memory.
#[derive(Default)]
pub(crate) struct LogTail(Vec<u8>);

impl LogTail {
    const BYTES: usize = 16 * 1024;
    const LINES: usize = 15;

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
        self.0.drain(..self.0.len().saturating_sub(Self::BYTES));
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }

    fn contains(&self, text: &str) -> bool {
        self.text().contains(text)
    }

    pub(crate) fn last_lines(&self) -> String {
        let text = self.text();
        let skipped = text.lines().count().saturating_sub(Self::LINES);
        text.lines().skip(skipped).map(|line| format!("    {line}")).collect::<Vec<_>>().join("\n")
    }
}
