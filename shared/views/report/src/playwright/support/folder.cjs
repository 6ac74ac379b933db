// The other files are CommonJS or ES modules, as the app's package.json says, so they cannot tell where they are.
module.exports = __dirname;
