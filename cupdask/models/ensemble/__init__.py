"""The default model: members for DNA and RNA, stacked with sex, age and biopsy site, for any view of them."""
