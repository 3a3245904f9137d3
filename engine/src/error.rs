/// A failure that ends a whole batch. A fault in one prompt is an [`Event::Refused`](crate::Event) instead.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{0}")]
    Setting(String),
    #[error(transparent)]
    Model(#[from] throwback_models::Error),
    #[error("the model gave logits that are not numbers; its file is probably damaged, so download it again")]
    BadLogits,
}
