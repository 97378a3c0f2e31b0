"""From files, data frames and public sets to a study."""
