//! Keeps the stored transcript, the memory and the model's history in step with each other.

use triyoke_model::{History, Image, Message, Part, ToolResult};
use triyoke_runs::Batch;
use triyoke_step::{Result, StepContext};
use triyoke_transcript::{Answer, AttachedPicture, Entry, StoredImage};

use crate::memory::Memory;

const PAGE: usize = 500;

pub(super) struct Journal<'a> {
    step: &'a StepContext,
    pub memory: Memory,
    pub history: History,
    /// The size of the history when it was fresh, in tokens.
    pub opened_at: u64,
    /// Where in the transcript the conversation that was loaded begins.
    pub loaded_from: u64,
    /// What is appended but not yet durable. It goes out with the next reservation, which saves a
    /// commit on each turn.
    pub pending: Batch,
    /// The job's pictures with their captions, which each of the step's conversations opens with.
    pictures: Vec<Part>,
}

impl<'a> Journal<'a> {
    /// Reads the stored transcript. Only the last conversation's messages and images are held in
    /// memory.
    pub async fn load(step: &'a StepContext) -> Result<Self> {
        let history = History::new("", Vec::new());
        let pending = Batch::default();
        let mut journal = Self {
            step,
            memory: Memory::default(),
            history,
            opened_at: 0,
            loaded_from: 0,
            pending,
            pictures: Vec::new(),
        };
        let mut read = 0;
        let mut last_conversation = Vec::new();
        loop {
            let page = step.transcript(read, PAGE).await?;
            let more = page.len() == PAGE;
            read += page.len() as u64;
            for entry in page {
                journal.memory.absorb(&entry);
                if matches!(entry, Entry::Opened(_)) {
                    last_conversation.clear();
                }
                last_conversation.push(entry);
            }
            if !more {
                break;
            }
        }
        journal.loaded_from = read - last_conversation.len() as u64;
        if let Some(Entry::Opened(opening)) = last_conversation.first() {
            journal.load_pictures(&opening.pictures).await?;
        }
        for entry in last_conversation {
            let images = journal.images_of(&entry).await?;
            journal.extend_history(entry, images);
        }
        Ok(journal)
    }

    /// Reads the pictures of an opening, before that is added.
    pub async fn load_pictures(&mut self, pictures: &[AttachedPicture]) -> Result<()> {
        let mut parts = Vec::new();
        for picture in pictures {
            parts.push(Part::Text(picture.caption.clone()));
            parts.push(Part::Image(self.image(&picture.image).await?));
        }
        self.pictures = parts;
        Ok(())
    }

    /// Adds a new entry. `images` are those that the entry names, in its order.
    pub fn append(&mut self, entry: Entry, images: Vec<Image>) {
        self.pending.entry(&entry);
        self.absorb(entry, images);
    }

    /// Adds an entry that is stored already.
    pub fn absorb(&mut self, entry: Entry, images: Vec<Image>) {
        self.memory.absorb(&entry);
        self.extend_history(entry, images);
    }

    fn extend_history(&mut self, entry: Entry, images: Vec<Image>) {
        match entry {
            Entry::Opened(opening) => {
                let mut parts: Vec<Part> = opening.parts().into_iter().map(Part::Text).collect();
                parts.splice(1..1, self.pictures.iter().cloned());
                self.history = History::new(opening.system, opening.tools);
                self.history.push(Message::User {
                    results: Vec::new(),
                    parts,
                });
                self.opened_at = self.history.estimated_tokens();
            }
            Entry::Replied(turn) => self.history.push(Message::Assistant(turn.reply)),
            Entry::Answered(Answer {
                refused_by: Some(_),
                ..
            }) => {}
            Entry::Answered(answer) => self.history.push(message(answer, images)),
        }
    }

    async fn images_of(&self, entry: &Entry) -> Result<Vec<Image>> {
        let Entry::Answered(answer) = entry else {
            return Ok(Vec::new());
        };
        let mut images = Vec::new();
        for result in &answer.results {
            for stored in &result.images {
                images.push(self.image(stored).await?);
            }
        }
        Ok(images)
    }

    async fn image(&self, stored: &StoredImage) -> Result<Image> {
        let bytes = self.step.blob(&stored.blob).await?;
        Ok(Image::new(&stored.media_type, &bytes))
    }
}

fn message(answer: Answer, images: Vec<Image>) -> Message {
    let mut images = images.into_iter().map(Part::Image);
    let results = answer.results.into_iter().map(|result| ToolResult {
        parts: std::iter::once(Part::Text(result.shown()))
            .chain(images.by_ref().take(result.images.len()))
            .collect(),
        call_id: result.call_id,
        is_error: result.is_error,
    });
    Message::User {
        results: results.collect(),
        parts: answer
            .notes
            .iter()
            .map(|note| Part::Text(note.shown()))
            .collect(),
    }
}
