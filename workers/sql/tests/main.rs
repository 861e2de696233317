#![cfg(test)]

mod agreement;
mod answers;
mod drafts;
mod generator;
mod grants;
mod limits;
mod world;
