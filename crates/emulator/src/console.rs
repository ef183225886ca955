use grabli_link::Event;

/// Cuts what the firmware prints into lines.
#[derive(Default)]
pub(crate) struct Console {
    line: Vec<u8>,
}

impl Console {
    pub(crate) fn print(&mut self, bytes: &[u8], events: &mut Vec<Event>) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece.iter().take(Event::CONSOLE_LINE_LIMIT - self.line.len()));
            if piece.ends_with(b"\n") {
                self.finish_line(events);
            }
        }
    }

    pub(crate) fn finish_line(&mut self, events: &mut Vec<Event>) {
        if !self.line.is_empty() {
            let text = String::from_utf8_lossy(&self.line);
            let text = text.trim_end_matches(['\r', '\n']);
            let line = text[..text.floor_char_boundary(Event::CONSOLE_LINE_LIMIT)].to_owned();
            events.push(Event::Console { line });
            self.line.clear();
        }
    }
}
