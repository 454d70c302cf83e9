"""Operations that read or change several tables of a crowd file."""
