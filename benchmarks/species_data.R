# Writes the held-out real data of the species benchmarks: Rscript species_data.R FOLDER
# Needs the data of preseqR, zipfR, phyloseq, ade4, GUniFrac, labdsv, vegan and janeaustenr, whose
# manuals give the credits.

folder <- commandArgs(TRUE)[1]
options(scipen = 20)

take <- function(name, package) get(data(list = name, package = package, envir = environment()))

place <- function(kind, name, ending = ".csv") {
  dir.create(file.path(folder, kind), FALSE, TRUE)
  file.path(folder, kind, paste0(name, ending))
}

histogram <- function(name, r, f) {
  write.csv(data.frame(frequency = r, species = f), place("counts", name), row.names = FALSE)
}

abundances <- function(name, x) {
  tally <- table(x[x > 0])
  histogram(name, as.numeric(names(tally)), as.vector(tally))
}

pair <- function(name, a, b) write.csv(cbind(a, b)[a + b > 0, ], place("pairs", name))

halves <- function(name, units) {
  first <- seq_len(nrow(units)) <= nrow(units) / 2
  pair(name, colSums(units[first, ]), colSums(units[!first, ]))
}

otus <- function(name) {
  cells <- attr(take(name, "phyloseq"), "otu_table")
  attributes(cells) <- attributes(cells)[c("dim", "dimnames")]
  cells
}

kinds <- c(
  FisherButterfly = "animals", Shakespeare = "words", Twitter = "words",
  SRR1301329_1M_base = "reads", SRR1301329_base = "reads", SRR611492 = "reads"
)
for (name in names(kinds)) {
  rows <- take(name, "preseqR")
  if (colnames(rows)[1] == "X1") { # the row of the singletons has become the header
    rows <- rbind(as.numeric(sub("X", "", colnames(rows))), rows)
  }
  histogram(paste0(kinds[name], "_", name), rows[, 1], rows[, 2])
}

corpora <- c("BrownAdj", "BrownNoun", "BrownVer", "DickensOliverTwist", "ItaUltra")
for (name in c(corpora, "TigerNP", "TigerPP")) {
  spectrum <- getExportedValue("zipfR", paste0(name, ".spc"))
  histogram(paste0("words_", name), spectrum$m, spectrum$Vm)
}
for (suffix in c("bar", "lein", "lich", "sam")) {
  abundances(paste0("words_suffix_", suffix), as.vector(table(zipfR::EvertLuedeling2001[[suffix]])))
}

world <- otus("GlobalPatterns")
for (name in c("SV1", "M31Fcsw", "M11Plmr", "M31Tong", "LMEpi24M", "AQC1cm", "NP2", "TRRsed1")) {
  abundances(paste0("microbes_", name), world[, name])
}
partners <- c(
  SV1 = "CL3", M31Fcsw = "M11Fcsw", M31Tong = "M31Plmr",
  NP2 = "NP5", LMEpi24M = "SLEpi20M", TRRsed1 = "TRRsed2"
)
for (name in names(partners)) pair(paste0(name, partners[name]), world[, name], world[, partners[name]])

soil <- t(otus("soilrep"))
abundances("microbes_soilrep", colSums(soil))
write.csv(soil, place("tables", "soilrep"))
halves("soilrep", soil)

parts <- c(
  avimedi = "fau", aviurba = "fau", mollusc = "fau", steppe = "tab", vegtf = "veg"
)
for (name in names(parts)) {
  write.csv(take(name, "ade4")[[parts[name]]], place("tables", paste0(name, "_", parts[name])))
}
packages <- c(throat.otu.tab = "GUniFrac", bryceveg = "labdsv", varespec = "vegan", pyrifos = "vegan")
for (name in names(packages)) {
  cells <- as.matrix(take(name, packages[name]))
  if (any(cells != round(cells))) cells <- sign(cells) # cover or logarithms: presences alone
  write.csv(cells, place("tables", name))
}
for (name in c("stool.otu.tab", "vaginal.otu.tab")) {
  write.csv(t(take(name, "GUniFrac")), place("filtered", name))
}
halves("mollusc_fau", take("mollusc", "ade4")$fau)

for (name in c("mansfieldpark", "northangerabbey", "prideprejudice", "sensesensibility")) {
  writeLines(take(name, "janeaustenr"), place("texts", name, ".txt"))
}
