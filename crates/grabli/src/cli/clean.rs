use clap::Args;
use grabli_judge::counted;
use grabli_lab::Swept;

use super::print;
use crate::{Error, open_lab};

#[derive(Args)]
pub(super) struct Arguments {
    /// Also remove grabli's images, unless they are in use. The next run builds them again
    #[arg(long)]
    images: bool,
}

pub(super) fn run(arguments: &Arguments) -> Result<u8, Error> {
    let lab = open_lab(|_| ())?;
    match lab.0.swept() {
        Swept { containers: 0, networks: 0, folders: 0 } => {
            print("Nothing is left of dead runs.\n")?
        }
        Swept { containers, networks, folders } => print(&format!(
            "Removed what dead runs left: {}, {}, {}.\n",
            counted(containers, "container"),
            counted(networks, "network"),
            counted(folders, "folder")
        ))?,
    };
    if !arguments.images {
        return Ok(0);
    }
    let tags = lab.0.built_images()?;
    for tag in &tags {
        match lab.0.remove_image(tag)? {
            true => print(&format!("Removed the image {tag}.\n"))?,
            false => print(&format!("Kept the image {tag}, which is in use.\n"))?,
        };
    }
    print(if tags.is_empty() { "grabli has no images here.\n" } else { "" })
}
